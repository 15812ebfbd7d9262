//! The charts that only an audit has: saliency maps over frames, and effects along an episode.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};

use super::chart::{OPEN_CHARTS, X_PIXELS, Y_PIXELS, figure, grid, polyline, scale};
use crate::audit::{PHASES, Thumbnail};
use crate::base::words::nats;
use crate::report::audit::Map;
use crate::report::{Report, UnitResult, Verdict};

/// The frame still shows through a colour this strong.
const MAX_OPACITY: f64 = 0.7;

pub fn maps(report: &Report) -> Markup {
    let maps = report.audit.iter().flat_map(|audit| &audit.maps);
    let figures = Vec::from_iter(maps.map(|map| saliency_map(map, report.effect_unit())));
    html! {
        @if !figures.is_empty() {
            p {
                "One logged frame of each image that is used. Coloured regions change the action when "
                "they alone are taken from another frame, and the strongest colour marks the largest effect."
            }
            (grid(&figures))
        }
    }
}

fn saliency_map(map: &Map, effect_unit: &str) -> Markup {
    let Map { unit, frame, .. } = map;
    let used = map.regions.iter().filter(|tile| tile.used);
    let effects = used.clone().map(|tile| tile.effect);
    let largest = effects.fold(f64::MIN_POSITIVE, f64::max);
    let (width, height) = (frame.width, frame.pixels.len() / (3 * frame.width));
    let picture = BASE64_STANDARD.encode(png(frame, height).unwrap_or_default());
    let percent = |share: f64| format!("{}%", 100.0 * share);
    html! {
        figure {
            figcaption title=(unit) { (unit) }
            svg viewBox={ "0 0 " (width) " " (height) } role="img" aria-label={ "Heat map of " (unit) } {
                image width="100%" height="100%" href={ "data:image/png;base64," (picture) } {}
                @for tile in used {
                    rect.negative
                        x=(percent(tile.region.left))
                        y=(percent(tile.region.top))
                        width=(percent(tile.region.size))
                        height=(percent(tile.region.size))
                        fill-opacity=(format!("{:.2}", MAX_OPACITY * tile.effect / largest))
                    {
                        title { (nats(tile.effect)) }
                    }
                }
            }
            div.legend { "Up to " (nats(largest)) " " (effect_unit) }
        }
    }
}

fn png(frame: &Thumbnail, height: usize) -> Result<Vec<u8>, png::EncodingError> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, frame.width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&frame.pixels)?;
    Ok(file)
}

pub fn along_episode(report: &Report) -> Markup {
    let units = report.units.iter();
    let mut used = Vec::from_iter(units.filter(|unit| unit.verdict == Verdict::Used));
    used.sort_by(|a, b| b.effect.total_cmp(&a.effect));
    let figures = Vec::from_iter(used.into_iter().take(OPEN_CHARTS).filter_map(chart));
    html! {
        @if !figures.is_empty() {
            p {
                "The effects of the strongest units in each tenth of an episode, each on its own scale. "
                "Each point rests on a tenth of the swaps, so small wiggles are noise."
            }
            (grid(&figures))
        }
    }
}

fn chart(unit: &UnitResult) -> Option<Markup> {
    let effects = unit.swapped.as_ref()?.along_episode?;
    let y_range = [0.0, effects.into_iter().flatten().fold(0.0, f64::max)];
    let point = |(phase, effect): (usize, Option<f64>)| {
        let x = scale(phase as f64, [0.0, (PHASES - 1) as f64], X_PIXELS);
        Some([x, scale(effect?, y_range, Y_PIXELS)])
    };
    let marks = html! {
        (polyline(0, effects.into_iter().enumerate().filter_map(point)))
        text x=(X_PIXELS[0]) y="130" { "start" }
        text.end x=(X_PIXELS[1]) y="130" { "end" }
    };
    Some(figure(&unit.name, y_range, marks, &[]))
}
