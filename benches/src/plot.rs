//! Line charts as SVG.

use std::path::Path;

use plotters::prelude::*;

use crate::report::grouped;

const COLOURS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(90, 90, 90),
];

pub struct Line {
    pub label: String,
    pub points: Vec<(f64, f64)>,
}

pub struct Axis {
    pub label: &'static str,
    pub logarithmic: bool,
}

impl Axis {
    fn place(&self, value: f64) -> f64 {
        if self.logarithmic { value.log10() } else { value }
    }

    fn range(&self, values: impl Iterator<Item = f64> + Clone) -> std::ops::Range<f64> {
        let (least, most) = (values.clone().fold(f64::MAX, f64::min), values.fold(0.0, f64::max));
        if self.logarithmic { least.log10().floor()..most.log10().ceil() } else { 0.0..most * 1.05 }
    }

    /// A logarithmic axis names only the powers of ten.
    fn tick(&self, place: f64) -> String {
        match self.logarithmic {
            true if (place - place.round()).abs() > 1e-9 => String::new(),
            true => grouped(10usize.pow(place.round() as u32)),
            false => format!("{}", (place * 1000.0).round() / 1000.0),
        }
    }
}

pub fn draw(path: &Path, title: &str, [x, y]: [Axis; 2], lines: &[Line]) {
    let canvas = SVGBackend::new(path, (760, 400)).into_drawing_area();
    canvas.fill(&WHITE).unwrap();
    let points = lines.iter().flat_map(|line| &line.points);
    let mut chart = ChartBuilder::on(&canvas)
        .caption(title, ("sans-serif", 20))
        .margin(20)
        .margin_right(50)
        .x_label_area_size(45)
        .y_label_area_size(60)
        .build_cartesian_2d(
            x.range(points.clone().map(|point| point.0)),
            y.range(points.map(|point| point.1)),
        )
        .unwrap();
    chart
        .configure_mesh()
        .max_light_lines(0)
        .label_style(("sans-serif", 15))
        .x_desc(x.label)
        .y_desc(y.label)
        .x_label_formatter(&|place| x.tick(*place))
        .y_label_formatter(&|place| y.tick(*place))
        .draw()
        .unwrap();
    for (line, colour) in lines.iter().zip(COLOURS) {
        let style = colour.stroke_width(2);
        let placed = line.points.iter().map(|point| (x.place(point.0), y.place(point.1)));
        let series = chart.draw_series(LineSeries::new(placed, style)).unwrap();
        series
            .label(&line.label)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    // Lines rise with size and fall with time, so each leaves a different corner free.
    let corner = if x.logarithmic {
        SeriesLabelPosition::UpperLeft
    } else {
        SeriesLabelPosition::UpperRight
    };
    let mut legend = chart.configure_series_labels();
    legend.position(corner).label_font(("sans-serif", 15));
    legend.background_style(WHITE.mix(0.85)).border_style(BLACK.mix(0.3)).draw().unwrap();
    canvas.present().unwrap();
}
