//! Draws a terminal's screen as an SVG image.
//!
//! Lines and blocks are drawn as shapes, so that they join up whatever font the viewer has.

use std::collections::BTreeMap;
use std::fmt::Write;

use vt100::{Cell, Color, Screen};

const WIDTH: f32 = 9.0;
const HEIGHT: f32 = 19.0;
const MARGIN: f32 = 10.0;
const FONTS: &str = "ui-monospace,SFMono-Regular,Menlo,Consolas,'DejaVu Sans Mono',monospace";

/// For up, down, left and right: the characters with a light arm that way, and with a heavy one.
const ARMS: [(&str, &str); 4] = [
    ("│└┕┘┙├┝┟┢┤┥┧┪┴┵┶┷┼┽┾┿╁╅╆╈╰╯╽", "┃┖┗┚┛┞┠┡┣┦┨┩┫┸┹┺┻╀╂╃╄╇╉╊╋╿"),
    ("│┌┍┐┑├┝┞┡┤┥┦┩┬┭┮┯┼┽┾┿╀╃╄╇╭╮╿", "┃┎┏┒┓┟┠┢┣┧┨┪┫┰┱┲┳╁╂╅╆╈╉╊╋╽"),
    ("─┐┒┘┚┤┦┧┨┬┮┰┲┴┶┸┺┼┾╀╁╂╄╆╊╮╯╼", "━┑┓┙┛┥┩┪┫┭┯┱┳┵┷┹┻┽┿╃╅╇╈╉╋╾"),
    ("─┌┎└┖├┞┟┠┬┭┰┱┴┵┸┹┼┽╀╁╂╃╅╉╭╰╾", "━┍┏┕┗┝┡┢┣┮┯┲┳┶┷┺┻┾┿╄╆╇╈╊╋╼"),
];

/// The screen must use 24-bit colours throughout, as the full-colour themes do.
pub fn draw(screen: &Screen) -> String {
    let (rows, columns) = screen.size();
    let (rows, columns) = (rows.get(), columns.get());
    let cell = |row, column| screen.cell(row, column).unwrap();
    let paper = hex(cell(rows / 2, 0).bgcolor());
    let (mut behind, mut words) = (String::new(), String::new());
    // Path data by the attributes that it is drawn with.
    let mut shapes: BTreeMap<String, String> = BTreeMap::new();
    for row in 0..rows {
        let y = f32::from(row) * HEIGHT;
        let cells: Vec<(f32, &Cell)> =
            (0..columns).map(|at| (f32::from(at) * WIDTH, cell(row, at))).collect();
        for run in cells.chunk_by(|(_, a), (_, b)| a.bgcolor() == b.bgcolor()) {
            let (x, fill, width) = (run[0].0, hex(run[0].1.bgcolor()), run.len() as f32 * WIDTH);
            if fill != paper {
                write!(
                    behind,
                    r#"<rect x="{x}" y="{y}" width="{width}" height="{HEIGHT}" fill="{fill}"/>"#
                )
                .unwrap();
            }
        }
        // A symbol may come from a fallback font of another width, so it stands alone.
        let is_plain =
            |cell: &Cell| cell.contents().is_ascii() && !cell.contents().trim().is_empty();
        for run in cells.chunk_by(|(_, a), (_, b)| is_plain(a) && is_plain(b) && look(a) == look(b))
        {
            let (x, first) = run[0];
            let text: String = run.iter().map(|(_, cell)| cell.contents()).collect();
            let Some(symbol) = text.trim().chars().next() else { continue };
            let drawn = shape(symbol, x, y, &hex(first.fgcolor()));
            if drawn.is_empty() {
                let text = text.replace('&', "&amp;").replace('<', "&lt;");
                let (middle, baseline) = (x + run.len() as f32 * WIDTH / 2.0, y + 14.0);
                write!(words, r#"<text x="{middle}" y="{baseline}"{}>{text}</text>"#, look(first))
                    .unwrap();
            }
            for (attributes, data) in drawn {
                shapes.entry(attributes).or_default().push_str(&data);
            }
        }
    }
    let shapes: String =
        shapes.iter().map(|(how, data)| format!("<path {how} d=\"{data}\"/>\n")).collect();
    let (width, height) =
        (f32::from(columns) * WIDTH + 2.0 * MARGIN, f32::from(rows) * HEIGHT + 2.0 * MARGIN);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" width=\"{width}\" \
         height=\"{height}\" font-family=\"{FONTS}\" font-size=\"15\" text-anchor=\"middle\">\n\
         <rect width=\"{width}\" height=\"{height}\" rx=\"8\" fill=\"{paper}\"/>\n\
         <g transform=\"translate({MARGIN} {MARGIN})\">\n<g shape-rendering=\"crispEdges\">{behind}</g>\n\
         {shapes}{words}\n</g>\n</svg>\n"
    )
}

fn hex(color: Color) -> String {
    let Color::Rgb(red, green, blue) = color else { panic!("{color:?} is not a 24-bit colour") };
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn look(cell: &Cell) -> String {
    let bold = if cell.bold() { r#" font-weight="bold""# } else { "" };
    let italic = if cell.italic() { r#" font-style="italic""# } else { "" };
    format!(r#" fill="{}"{bold}{italic}"#, hex(cell.fgcolor()))
}

/// Attributes and path data for a symbol in the cell at `x`, `y`. None if it is text.
fn shape(symbol: char, x: f32, y: f32, color: &str) -> Vec<(String, String)> {
    let (cx, cy, right, bottom) = (x + WIDTH / 2.0, y + HEIGHT / 2.0, x + WIDTH, y + HEIGHT);
    let stroke = |heavy: bool| {
        let width = if heavy { 2.4 } else { 1.1 };
        format!(r#"fill="none" stroke="{color}" stroke-width="{width}" stroke-linecap="round""#)
    };
    let fill = format!(r#"fill="{color}""#);
    let block = |from: f32, width: f32| format!("M{from} {y}h{width}V{bottom}H{from}z");
    let arrow = format!("M{x} {}l8 4.5l-8 4.5z", cy - 4.5);
    let corner = |to_y: f32, to_x: f32| {
        format!("M{cx} {to_y}V{}Q{cx} {cy} {to_x} {cy}", cy + 4.5_f32.copysign(to_y - cy))
    };
    vec![match symbol {
        '█' => (fill, block(x, WIDTH)),
        '░' => (format!(r#"{fill} opacity=".4""#), block(x, WIDTH)),
        '▌' => (fill, block(x, WIDTH / 2.0)),
        '▐' => (fill, block(cx, WIDTH / 2.0)),
        '▶' => (fill, arrow),
        '▷' => (stroke(false), arrow),
        '╭' => (stroke(false), corner(bottom, right)),
        '╮' => (stroke(false), corner(bottom, x)),
        '╰' => (stroke(false), corner(y, right)),
        '╯' => (stroke(false), corner(y, x)),
        '┄' | '┅' => (stroke(symbol == '┅'), format!("M{} {cy}h4", x + 2.5)),
        '┆' | '┇' => (stroke(symbol == '┇'), format!("M{cx} {}v4m0 5.5v4", y + 3.0)),
        '─' | '━' => (stroke(symbol == '━'), format!("M{x} {cy}h{WIDTH}")),
        _ => {
            let ends = [(cx, y), (cx, bottom), (x, cy), (right, cy)];
            let arms = ARMS.into_iter().zip(ends).filter_map(|((light, heavy), (to_x, to_y))| {
                let is_heavy = heavy.contains(symbol);
                (is_heavy || light.contains(symbol))
                    .then(|| (stroke(is_heavy), format!("M{cx} {cy}L{to_x} {to_y}")))
            });
            return arms.collect();
        }
    }]
}
