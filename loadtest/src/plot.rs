//! A line chart, as SVG.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;

const COLOURS: [&str; 3] = ["#0969da", "#bc4c00", "#1a7f37"];
const LEFT: f64 = 60.0;
const TOP: f64 = 50.0;
const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 260.0;

pub struct Plot<'a> {
    pub title: &'a str,
    /// The labels of the horizontal axis, evenly spaced. Each series has a value for each.
    pub labels: Vec<String>,
    pub series: Vec<Series>,
}

pub struct Series {
    pub name: String,
    pub values: Vec<f64>,
    /// Series of one colour belong together, and the dashed one is the reference.
    pub colour: usize,
    pub dashed: bool,
}

impl Plot<'_> {
    pub fn save(&self, directory: &Path, name: &str) -> Result<()> {
        let highest = self.series.iter().flat_map(|series| &series.values).fold(f64::MIN_POSITIVE, |a, b| a.max(*b));
        let magnitude = 10_f64.powf((highest / 5.0).log10().floor());
        let step = magnitude * [1.0, 2.0, 5.0].into_iter().find(|n| 5.0 * n * magnitude >= highest).unwrap_or(10.0);
        let x = |position: usize| LEFT + WIDTH * position as f64 / (self.labels.len().max(2) - 1) as f64;
        let y = |value: f64| TOP + HEIGHT * (1.0 - value / (5.0 * step));

        let mut svg = String::from(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 350" font-family="sans-serif" font-size="12">"#,
        );
        write!(svg, r#"<rect width="760" height="350" fill="white"/>"#)?;
        writeln!(svg, r#"<text x="{LEFT}" y="26" font-size="14">{}</text>"#, self.title)?;
        for value in (0..=5).map(|line| f64::from(line) * step) {
            let (y, value) = (y(value), value as f32);
            write!(svg, r#"<path d="M{LEFT} {y:.0}h{WIDTH}" stroke="gainsboro"/>"#)?;
            writeln!(svg, r#"<text x="52" y="{y:.0}" dy="4" text-anchor="end">{value}</text>"#)?;
        }
        for (position, label) in self.labels.iter().enumerate().step_by(self.labels.len().div_ceil(10).max(1)) {
            writeln!(svg, r#"<text x="{:.0}" y="330" text-anchor="middle">{label}</text>"#, x(position))?;
        }
        for (row, Series { name, values, colour, dashed }) in self.series.iter().enumerate() {
            let (colour, dashes) = (COLOURS[colour % COLOURS.len()], if *dashed { "4" } else { "none" });
            let point = |(position, value): (usize, &f64)| format!("{:.1} {:.1} ", x(position), y(*value));
            let (points, key) = (values.iter().enumerate().map(point).collect::<String>(), 60 + 20 * row);
            write!(svg, r#"<path d="M{points}M596 {key}h24" fill="none" stroke="{colour}" stroke-width="2" "#)?;
            writeln!(svg, r#"stroke-dasharray="{dashes}"/><text x="626" y="{key}" dy="4">{name}</text>"#)?;
        }
        std::fs::create_dir_all(directory)?;
        let path = directory.join(name);
        std::fs::write(&path, svg + "</svg>\n")?;
        eprintln!("wrote {}", path.display());
        Ok(())
    }
}
