//! What a terminal can show, and the nearest thing to what it cannot.

use ratatui::style::Color;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colors {
    None,
    Sixteen,
    Indexed,
    True,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terminal {
    pub colors: Colors,
    pub unicode: bool,
}

impl Terminal {
    pub fn from_env() -> Self {
        Self::described_by(|name| std::env::var(name).ok())
    }

    pub(super) fn described_by(variable: impl Fn(&str) -> Option<String>) -> Self {
        let set = |name| variable(name).filter(|value| !value.is_empty());
        let term = set("TERM").unwrap_or_default();
        let colors = if set("NO_COLOR").is_some() || term == "dumb" {
            Colors::None
        } else if matches!(set("COLORTERM").as_deref(), Some("truecolor" | "24bit")) {
            Colors::True
        } else if matches!(term.as_str(), "linux" | "ansi" | "xterm" | "screen" | "vt100" | "vt220")
        {
            Colors::Sixteen
        } else {
            Colors::Indexed
        };
        // Containers often set no locale at all, inside a terminal that speaks UTF-8.
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(set);
        let unicode = locale.is_none_or(|locale| locale.to_lowercase().contains("utf"));
        Self { colors, unicode }
    }
}

/// The closest of xterm's 6x6x6 cube and 24 greys.
pub(super) fn nearest_indexed(color: Color) -> Color {
    const LEVELS: [u8; 6] = [0, 95, 135, 175, 215, 255];
    let Color::Rgb(red, green, blue) = color else { return color };
    let distance = |index: &u8| {
        let level = |place: u8| LEVELS[usize::from((index - 16) / place % 6)];
        let shown = match index.checked_sub(232) {
            Some(grey) => [8 + 10 * grey; 3],
            None => [level(36), level(6), level(1)],
        };
        let errors = shown.into_iter().zip([red, green, blue]).map(|(a, b)| a.abs_diff(b));
        errors.map(|error| u32::from(error).pow(2)).sum::<u32>()
    };
    (16..=255).min_by_key(distance).map_or(color, Color::Indexed)
}

/// A stand-in for one of the console's symbols. Every other character is left alone.
pub(super) fn to_ascii(symbol: char) -> Option<char> {
    Some(match symbol {
        '─' => '-',
        '━' => '=',
        '┄' | '┅' | '┆' | '┇' | '…' | '·' | '░' => '.',
        '│' | '┃' | '‖' => '|',
        '\u{2500}'..='\u{257f}' => '+',
        '▌' | '▶' | '▷' | '→' | '›' => '>',
        '←' => '<',
        '↑' | '▲' => '^',
        '↓' | '✓' => 'v',
        '█' | '▐' => '#',
        '±' => '%',
        '≈' => '*',
        '⊘' => '/',
        '✗' => 'x',
        '⚠' => '!',
        '◇' => 'o',
        '◎' => '@',
        // The last are the spinner's frames.
        '•' | '◐' | '\u{2800}'..='\u{28ff}' => '*',
        _ => return None,
    })
}
