//! A study's results, and their plots as SVG curves with confidence bands.

use std::ops::Range;

use plotters::prelude::*;

use super::runs::Estimate;

type Drawn<T> = Result<T, Box<dyn std::error::Error>>;

/// Room around the points, as a share of their span.
const PADDING: f64 = 0.04;
/// Room above them for the legend: its frame, and each of its lines.
const LEGEND_FRAME: f64 = 0.1;
const LEGEND_LINE: f64 = 0.08;
/// Gives a flat curve an axis.
const MIN_SPAN: f64 = 0.01;
/// These two are in pixels, and place the labels of the x axis.
const HALF_DIGIT_WIDTH: i32 = 4;
const LABEL_DROP: i32 = 8;

const PANEL: (u32, u32) = (520, 380);
const COLOURS: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(120, 94, 240),
    RGBColor(40, 40, 40),
];

/// A study's results in each form.
pub struct Study {
    pub text: String,
    pub json: serde_json::Value,
    pub plots: Vec<Plot>,
}

pub struct Plot {
    x_label: &'static str,
    y_label: &'static str,
    logarithmic: bool,
    curves: Vec<(String, Vec<(f64, Estimate)>)>,
}

/// An axis that holds the values, with the share `above` of their span to spare at its high end.
fn axis(values: impl Iterator<Item = f64> + Clone, above: f64) -> Range<f64> {
    let low = values.clone().fold(f64::INFINITY, f64::min);
    let high = values.fold(f64::NEG_INFINITY, f64::max);
    let span = (high - low).max(MIN_SPAN);
    low - PADDING * span..high + above * span
}

impl Plot {
    pub(super) fn new(x_label: &'static str, y_label: &'static str) -> Self {
        Self {
            x_label,
            y_label,
            logarithmic: x_label == "episodes",
            curves: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, curve: &str, x: f64, y: Estimate) {
        let x = if self.logarithmic { x.log10() } else { x };
        match self.curves.iter_mut().find(|(name, _)| name == curve) {
            Some((_, points)) => {
                let position = points.partition_point(|(earlier, _)| *earlier < x);
                points.insert(position, (x, y));
            }
            None => self.curves.push((curve.to_owned(), vec![(x, y)])),
        }
    }

    /// Draws the plots side by side.
    pub fn svg(plots: &[Self]) -> Drawn<String> {
        let mut svg = String::new();
        let (width, height) = PANEL;
        let size = (width * plots.len() as u32, height);
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        for (plot, area) in plots.iter().zip(page.split_evenly((1, plots.len()))) {
            plot.draw(&area)?;
        }
        page.present()?;
        drop(page);
        Ok(svg)
    }

    fn draw(&self, area: &DrawingArea<SVGBackend, plotters::coord::Shift>) -> Drawn<()> {
        let points = || self.curves.iter().flat_map(|(_, points)| points);
        let x_range = axis(points().map(|(x, _)| *x), PADDING);
        let band_edges = points().flat_map(|(_, y)| [y.mean - y.margin, y.mean + y.margin]);
        let legend_room = LEGEND_FRAME + LEGEND_LINE * self.curves.len() as f64;
        let y_range = axis(band_edges, legend_room);
        let mut ticks: Vec<f64> = points().map(|(x, _)| *x).collect();
        ticks.sort_by(f64::total_cmp);
        ticks.dedup();
        let mut chart = ChartBuilder::on(area)
            .margin(12)
            .x_label_area_size(42)
            .y_label_area_size(58)
            .build_cartesian_2d(x_range, y_range.clone())?;
        let font = ("sans-serif", 15);
        chart
            .configure_mesh()
            .x_desc(self.x_label)
            .y_desc(self.y_label)
            .label_style(font)
            .x_labels(0)
            .y_labels(7)
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .draw()?;
        for x in ticks {
            let value = if self.logarithmic { 10f64.powf(x) } else { x };
            let label = format!("{value:.0}");
            let (tick_x, tick_y) = chart.backend_coord(&(x, y_range.start));
            let (base_x, base_y) = area.get_base_pixel();
            let left = tick_x - base_x - HALF_DIGIT_WIDTH * label.len() as i32;
            let top = tick_y - base_y + LABEL_DROP;
            area.draw(&Text::new(label, (left, top), font))?;
        }
        for ((name, points), colour) in self.curves.iter().zip(COLOURS.into_iter().cycle()) {
            let edge = |sign: f64| {
                points
                    .iter()
                    .map(move |(x, y)| (*x, y.mean + sign * y.margin))
            };
            let band: Vec<_> = edge(1.0).chain(edge(-1.0).rev()).collect();
            chart.draw_series([Polygon::new(band, colour.mix(0.15))])?;
            chart.draw_series(points.iter().map(|(x, y)| {
                let interval = [(*x, y.mean - y.margin), (*x, y.mean + y.margin)];
                PathElement::new(interval, colour.mix(0.4))
            }))?;
            let means = LineSeries::new(edge(0.0), colour.filled().stroke_width(2));
            let line = chart.draw_series(means.point_size(3))?;
            line.label(name).legend(move |(x, y)| {
                PathElement::new([(x, y), (x + 18, y)], colour.stroke_width(3))
            });
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::UpperRight)
            .label_font(font)
            .background_style(WHITE.mix(0.8))
            .draw()?;
        Ok(())
    }
}
