//! An audit's own charts: heat maps over frames, and effects along an episode.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::curves::{ACROSS, OPEN_CHARTS, UP, figure, place};
use super::page::escape;
use crate::audit::{PHASES, Thumbnail};
use crate::base::words::nats;
use crate::report::audit::{Map, Tile};
use crate::report::{Report, UnitResult, Verdict};

/// The frame still shows through it.
const MOST_OPACITY: f64 = 0.7;

pub fn maps(report: &Report) -> String {
    let maps = report.audit.iter().flat_map(|own| &own.maps);
    match String::from_iter(maps.map(|own| map(own, report.effect_unit()))) {
        figures if figures.is_empty() => figures,
        figures => format!(
            "<p>One logged frame of each image that is used. Coloured regions change the action when they alone are \
             taken from another frame, and the strongest colour marks the largest effect.</p>\
             <div class=\"charts\">{figures}</div>"
        ),
    }
}

fn map(
    Map {
        unit,
        regions,
        frame,
    }: &Map,
    effect_unit: &str,
) -> String {
    let used = regions.iter().filter(|own| own.used);
    let largest = used
        .clone()
        .map(|own| own.effect)
        .fold(f64::MIN_POSITIVE, f64::max);
    let rectangle = |Tile { region, effect, .. }: &Tile| {
        let [top, left, size] = [region.top, region.left, region.size].map(|own| 100.0 * own);
        format!(
            "<rect class=\"negative\" x=\"{left}%\" y=\"{top}%\" width=\"{size}%\" height=\"{size}%\" \
             fill-opacity=\"{:.2}\"><title>{}</title></rect>",
            MOST_OPACITY * effect / largest,
            nats(*effect)
        )
    };
    let rectangles = String::from_iter(used.map(rectangle));
    let (width, height) = (frame.width, frame.pixels.len() / (3 * frame.width));
    let picture = BASE64_STANDARD.encode(png(frame, height).unwrap_or_default());
    let name = escape(unit);
    format!(
        "<figure><figcaption title=\"{name}\">{name}</figcaption>\
         <svg viewBox=\"0 0 {width} {height}\" role=\"img\" aria-label=\"Heat map of {name}\">\
         <image width=\"100%\" height=\"100%\" href=\"data:image/png;base64,{picture}\"/>{rectangles}</svg>\
         <div class=\"legend\">Up to {} {effect_unit}</div></figure>\n",
        nats(largest)
    )
}

fn png(frame: &Thumbnail, height: usize) -> Result<Vec<u8>, png::EncodingError> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, frame.width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&frame.pixels)?;
    Ok(file)
}

pub fn along_episode(report: &Report) -> String {
    let mut used = Vec::from_iter(
        report
            .units
            .iter()
            .filter(|own| own.verdict == Verdict::Used),
    );
    used.sort_by(|a, b| b.effect.total_cmp(&a.effect));
    match String::from_iter(used.into_iter().take(OPEN_CHARTS).filter_map(chart)) {
        figures if figures.is_empty() => figures,
        figures => format!(
            "<p>The effects of the strongest units in each tenth of an episode, each on its own scale. \
             Each point rests on a tenth of the swaps, so small wiggles are noise.</p><div class=\"charts\">{figures}</div>"
        ),
    }
}

fn chart(unit: &UnitResult) -> Option<String> {
    let effects = unit.swapped.as_ref()?.along_episode?;
    let up = [0.0, effects.into_iter().flatten().fold(0.0, f64::max)];
    let point = |(phase, effect): (usize, Option<f64>)| {
        let left = place(phase as f64, [0.0, (PHASES - 1) as f64], ACROSS);
        Some(format!("{left:.1},{:.1} ", place(effect?, up, UP)))
    };
    let points = String::from_iter(effects.into_iter().enumerate().filter_map(point));
    let [start, end] = ACROSS;
    let marks = format!(
        "<polyline class=\"c0\" points=\"{points}\"/><text x=\"{start}\" y=\"130\">start</text>\
         <text x=\"{end}\" y=\"130\" class=\"end\">end</text>"
    );
    Some(figure(&unit.name, up, &marks, ""))
}
