//! The results as a grid of bar charts: a row for each rule, and a column for each kind of traffic.

use std::error::Error;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::Trial;
use crate::outcome::Outcome;
use crate::table::duration;
use crate::traffic::{Call, STEPS, Scale, WINDOWS, units};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), Box<dyn Error>>;

const WIDTH: u32 = 1080;
const HEAD_HEIGHT: u32 = 68;
const ROW_HEIGHT: u32 = 146;
/// The room for the numbers beside a chart.
const GUTTER: i32 = 52;

const OFFERED: RGBColor = RGBColor(205, 208, 213);
const PASSED: RGBColor = RGBColor(31, 104, 184);
const INK: RGBColor = RGBColor(70, 74, 80);

pub fn draw(path: &str, trials: &[Trial], scale: Scale) -> Drawn {
    let rules = trials[0].outcomes.len();
    let size = (WIDTH, HEAD_HEIGHT + ROW_HEIGHT * rules as u32);
    let root = SVGBackend::new(path, size).into_drawing_area();
    root.fill(&WHITE)?;
    draw_key(&root, scale)?;

    let columns = root.split_evenly((1, trials.len()));
    for (column, Trial { traffic, outcomes }) in columns.iter().zip(trials) {
        let (head, body) = column.split_vertically(HEAD_HEIGHT);
        head.draw_text(traffic.name, &bold(22).color(&BLACK), (GUTTER, 44))?;
        for (area, (rule, outcome)) in body.split_evenly((rules, 1)).iter().zip(outcomes) {
            area.draw_text(rule, &bold(16).color(&PASSED), (GUTTER, 8))?;
            draw_chart(area, &traffic.calls, outcome, scale)?;
        }
    }
    Ok(root.present()?)
}

fn bold(size: u32) -> FontDesc<'static> {
    ("sans-serif", size, FontStyle::Bold).into()
}

fn plain() -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&INK)
}

fn draw_key(area: &Area, scale: Scale) -> Drawn {
    for (x, colour, name) in [
        (GUTTER, OFFERED, "offered"),
        (GUTTER + 90, PASSED, "passed"),
    ] {
        area.draw(&Rectangle::new([(x, 12), (x + 13, 25)], colour.filled()))?;
        area.draw_text(name, &plain(), (x + 19, 13))?;
    }
    let (step, window) = (duration(scale.step()), duration(scale.window));
    let note = format!("A bar counts the calls in {step}. A line marks each window of {window}.");
    Ok(area.draw_text(&note, &plain(), (GUTTER + 190, 13))?)
}

fn draw_chart(area: &Area, calls: &[Call], outcome: &Outcome, scale: Scale) -> Drawn {
    let (total, window) = (units(&outcome.passed), duration(scale.window));
    let mut summary = format!("{total} pass, up to {} in {window}", outcome.peak);
    if outcome.longest_wait > 0 {
        summary += &format!("; wait ≤ {}", duration(outcome.longest_wait));
    }
    area.draw_text(&summary, &plain(), (GUTTER, 25))?;

    let (offered, passed) = (bars(calls, scale), bars(&outcome.passed, scale));
    let top = offered.iter().chain(&passed).fold(0, |a, &b| a.max(b));
    let boundaries: Vec<_> = (0..=WINDOWS).map(|window| window * STEPS).collect();
    let mut chart = ChartBuilder::on(area)
        .margin_top(44)
        .margin_right(16)
        .x_label_area_size(24)
        .y_label_area_size(GUTTER)
        .build_cartesian_2d(
            (0..WINDOWS * STEPS).with_key_points(boundaries),
            (0..top).with_key_points(vec![0, top]),
        )?;
    for (heights, colour) in [(offered, OFFERED), (passed, PASSED)] {
        let bars = (0..).zip(heights).filter(|&(_, height)| height > 0);
        chart.draw_series(bars.map(|(step, height)| {
            let mut bar = Rectangle::new([(step, 0), (step + 1, height)], colour.filled());
            bar.set_margin(0, 0, 1, 0);
            bar
        }))?;
    }
    Ok(chart
        .configure_mesh()
        .disable_y_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(INK.mix(0.6))
        .axis_style(INK)
        .label_style(plain())
        .x_label_formatter(&|&step| duration(step * scale.step()))
        .y_label_formatter(&|&units| match units {
            ..100_000 => units.to_string(),
            _ => format!("{units:.1e}"),
        })
        .draw()?)
}

/// The units in each step. A queued call whose turn comes after the last step is in none.
fn bars(calls: &[Call], scale: Scale) -> Vec<u64> {
    let mut bars = vec![0; (WINDOWS * STEPS) as usize];
    for call in calls {
        if let Some(bar) = bars.get_mut((call.at / scale.step()) as usize) {
            *bar += call.units;
        }
    }
    bars
}
