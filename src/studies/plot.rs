//! Curves with confidence bands, as SVG.

use plotters::prelude::*;

use super::Estimate;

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

pub struct Plot {
    x_label: &'static str,
    y_label: &'static str,
    logarithmic: bool,
    curves: Vec<(String, Vec<(f64, Estimate)>)>,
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
                points.insert(points.partition_point(|(earlier, _)| *earlier < x), (x, y))
            }
            None => self.curves.push((curve.to_owned(), vec![(x, y)])),
        }
    }

    /// The plots side by side.
    pub fn svg(plots: &[Self]) -> Result<String, Box<dyn std::error::Error>> {
        let mut svg = String::new();
        let page = SVGBackend::with_string(&mut svg, (PANEL.0 * plots.len() as u32, PANEL.1))
            .into_drawing_area();
        page.fill(&WHITE)?;
        plots
            .iter()
            .zip(page.split_evenly((1, plots.len())))
            .try_for_each(|(plot, area)| plot.draw(&area))?;
        page.present()?;
        drop(page);
        Ok(svg)
    }

    fn draw(
        &self,
        area: &DrawingArea<SVGBackend, plotters::coord::Shift>,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let points = || self.curves.iter().flat_map(|(_, points)| points);
        let span = |values: Vec<f64>, above: f64| {
            let (low, high) = values
                .iter()
                .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &value| {
                    (low.min(value), high.max(value))
                });
            let size = (high - low).max(0.01);
            low - 0.04 * size..high + above * size
        };
        let x_range = span(points().map(|(x, _)| *x).collect(), 0.04);
        // Room for the legend.
        let y_range = span(
            points()
                .flat_map(|(_, y)| [y.mean - y.margin, y.mean + y.margin])
                .collect(),
            0.1 + 0.08 * self.curves.len() as f64,
        );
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
            let label = format!("{:.0}", if self.logarithmic { 10f64.powf(x) } else { x });
            let centred = (-4 * label.len() as i32, 8);
            let (left, top) = (
                chart.backend_coord(&(x, y_range.start)),
                area.get_base_pixel(),
            );
            area.draw(&Text::new(
                label,
                (left.0 - top.0 + centred.0, left.1 - top.1 + centred.1),
                font,
            ))?;
        }
        for ((name, points), colour) in self.curves.iter().zip(COLOURS.into_iter().cycle()) {
            let edge = |sign: f64| {
                points
                    .iter()
                    .map(move |(x, y)| (*x, y.mean + sign * y.margin))
            };
            chart.draw_series([Polygon::new(
                edge(1.0).chain(edge(-1.0).rev()).collect::<Vec<_>>(),
                colour.mix(0.15),
            )])?;
            chart.draw_series(points.iter().map(|(x, y)| {
                PathElement::new(
                    [(*x, y.mean - y.margin), (*x, y.mean + y.margin)],
                    colour.mix(0.4),
                )
            }))?;
            let line = chart.draw_series(
                LineSeries::new(edge(0.0), colour.filled().stroke_width(2)).point_size(3),
            )?;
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
