//! The report's pictures, as SVG.

use plotters::prelude::*;
use rand::prelude::*;

use super::{Explanations, Table};
use crate::models::challenger::temporal::NAMES;

const FONT: (&str, u32) = ("sans-serif", 16);

/// The colour of a table's entry, in the curves and beside its name.
pub fn colour(entry: usize) -> RGBColor {
    const COLOURS: [u32; 20] = [
        0x000000, 0x1f77b4, 0xff7f0e, 0x2ca02c, 0xd62728, 0x9467bd, 0x8c564b, 0xe377c2, 0x7f7f7f,
        0xbcbd22, 0x17becf, 0x393b79, 0xffbb78, 0x98df8a, 0xff9896, 0xc5b0d5, 0x637939, 0x7b4173,
        0xaec7e8, 0x8c6d31,
    ];
    let [_, red, green, blue] = COLOURS[entry % COLOURS.len()].to_be_bytes();
    RGBColor(red, green, blue)
}

/// False alarms are on a logarithmic axis, since a filter lives at its left edge.
pub fn roc_curves(table: &Table) -> anyhow::Result<String> {
    const FEWEST: f64 = 0.1;
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (760, 440)).into_drawing_area();
        let mut chart = (ChartBuilder::on(&area).margin(20))
            .x_label_area_size(45)
            .y_label_area_size(60)
            .build_cartesian_2d((FEWEST..100.0).log_scale(), 0.0..100.0)?;
        (chart
            .configure_mesh()
            .light_line_style(TRANSPARENT)
            .label_style(FONT))
        .x_desc("False alarms")
        .y_desc("Phishing flagged")
        .x_label_formatter(&|share| format!("{}%", (share * 10.0).round() / 10.0))
        .y_label_formatter(&|share| format!("{share:.0}%"))
        .draw()?;
        for (place, entry) in table.entries.iter().enumerate() {
            let percent = |&(x, y): &(f64, f64)| ((100.0 * x).max(FEWEST), 100.0 * y);
            let points = entry.roc_curve.iter().map(percent);
            chart.draw_series(LineSeries::new(points, colour(place).stroke_width(2)))?;
        }
        area.present()?;
    }
    Ok(svg)
}

/// A row for each column, and in it a dot for each window: blue for a low value, red for a high one.
pub fn beeswarm(explanations: &Explanations) -> anyhow::Result<String> {
    let (mut ranking, shap) = (explanations.ranking(), &explanations.shap);
    ranking.reverse();
    let values = shap.iter().flat_map(|(_, values)| values);
    let reach = 1.05 * values.fold(0.1, |reach, value| value.abs().max(reach));
    let (mut svg, mut rng) = (String::new(), StdRng::seed_from_u64(0));
    {
        let area = SVGBackend::with_string(&mut svg, (760, 560)).into_drawing_area();
        let mut chart = (ChartBuilder::on(&area).margin(20))
            .x_label_area_size(45)
            .y_label_area_size(130)
            .build_cartesian_2d(-reach..reach, -0.5..ranking.len() as f32 - 0.5)?;
        let name = |line: &f32| {
            ranking
                .get(line.round() as usize)
                .map_or("", |it| NAMES[it.0])
                .to_owned()
        };
        (chart
            .configure_mesh()
            .light_line_style(TRANSPARENT)
            .label_style(FONT))
        .x_desc("SHAP value: log-odds of phishing")
        .y_labels(ranking.len() + 1)
        .y_label_formatter(&name)
        .draw()?;
        for (line, &(column, _)) in ranking.iter().enumerate() {
            let dots = shap.iter().map(|(row, values)| {
                let share = |is: &dyn Fn(f32, f32) -> bool| {
                    let others = shap.iter().filter(|it| is(it.0.get(column), it.1[column]));
                    others.count() as f32 / shap.len() as f32
                };
                let (value, at) = (row.get(column), values[column]);
                let rank =
                    share(&|other, _| other < value).midpoint(share(&|other, _| other <= value));
                let crowd = share(&|_, other| (other - at).abs() < reach / 50.0).sqrt();
                let height = line as f32 + 0.45 * crowd * rng.random_range(-1.0..1.0);
                let tint = RGBColor((255.0 * rank) as u8, 40, (255.0 * (1.0 - rank)) as u8);
                Circle::new((at, height), 2, tint.filled())
            });
            chart.draw_series(dots)?;
        }
        area.present()?;
    }
    Ok(svg)
}
