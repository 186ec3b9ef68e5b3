//! The deletion curves as SVG, a panel for each model.

use plotters::prelude::*;

use super::contender::Model;
use super::{LONGEST, Row, SIZES};

const PANEL: (u32, u32) = (360, 340);
const FONT: &str = "sans-serif";
/// Told apart with any colour vision. The first is for random attribution.
const COLOURS: [RGBColor; 4] = [
    RGBColor(120, 120, 120),
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
];

pub fn plot(rows: &[Row]) -> anyhow::Result<String> {
    let models = Vec::from_iter(rows.chunk_by(|a, b| a.model == b.model));
    let lowest = rows.iter().flat_map(|row| row.curve).fold(0.0, f32::min);
    let mut svg = String::new();
    {
        let size = (PANEL.0 * models.len() as u32, PANEL.1);
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        for (panel, rows) in page.split_evenly((1, models.len())).iter().zip(models) {
            let units = if rows[0].model == Model::Url {
                "characters"
            } else {
                "words"
            };
            let mut chart = ChartBuilder::on(panel)
                .caption(
                    format!("{} ({} inputs)", rows[0].model, rows[0].inputs),
                    (FONT, 18),
                )
                .margin(12)
                .x_label_area_size(40)
                .y_label_area_size(50)
                .build_cartesian_2d(0..LONGEST, lowest..1.0)?;
            (chart.configure_mesh())
                // With none at all, plotters never returns.
                .max_light_lines(1)
                .light_line_style(TRANSPARENT)
                .bold_line_style(BLACK.mix(0.08))
                .x_labels(5)
                .label_style((FONT, 14))
                .x_desc(format!("strongest {units} removed"))
                .y_desc("fall in the predicted class's probability")
                .draw()?;
            for (row, colour) in rows.iter().zip(COLOURS) {
                let points = [(0, 0.0)]
                    .into_iter()
                    .chain(SIZES.into_iter().zip(row.curve));
                let line = colour.stroke_width(2);
                (chart.draw_series(LineSeries::new(points, line))?)
                    .label(&row.method)
                    .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], line));
            }
            (chart.configure_series_labels())
                .position(SeriesLabelPosition::UpperLeft)
                .label_font((FONT, 14))
                .draw()?;
        }
        page.present()?;
    }
    Ok(svg)
}
