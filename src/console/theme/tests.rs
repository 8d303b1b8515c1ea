use ratatui::style::Modifier;

use super::*;

fn own(files: &[(&str, &str)]) -> Result<Theme> {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(dir.path().join(format!("{name}.toml")), text).unwrap();
    }
    Theme::load(Some(files[0].0), Some(dir.path()))
}

#[test]
fn every_file_in_the_themes_folder_is_bundled_and_loads() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("themes");
    assert_eq!(Theme::names(Some(&folder)), Theme::names(None));
    for name in Theme::names(None) {
        assert_ne!(Theme::bundled(&name).style("selection"), Style::new(), "{name}");
    }
    assert!(!Theme::bundled("ansi").needs_more_than_sixteen());
}

/// WCAG 2's contrast ratio.
fn contrast(a: Color, b: Color) -> f64 {
    let luminance = |color| {
        let Color::Rgb(r, g, b) = color else { panic!("{color} is not RGB") };
        let linear = |channel: u8| match f64::from(channel) / 255.0 {
            dark if dark <= 0.04045 => dark / 12.92,
            light => ((light + 0.055) / 1.055).powf(2.4),
        };
        0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05
    };
    (luminance(a) / luminance(b)).max(luminance(b) / luminance(a))
}

#[test]
fn text_is_legible_in_the_full_colour_themes() {
    for name in ["dark", "light", "colorblind"] {
        let theme = Theme::bundled(name);
        for (role, style) in theme.roles.iter() {
            let shown = theme.style("base").patch(*style);
            let is_a_line = matches!(role.as_str(), "border" | "graph.edge" | "graph.type");
            let ratio = contrast(shown.fg.unwrap(), shown.bg.unwrap());
            assert!(is_a_line || ratio >= 4.5, "{name} {role}: {ratio}");
        }
    }
}

#[test]
fn a_role_falls_back_to_its_prefix() {
    let theme = own(&[("t", "[roles]\nop = 'red'\n'op.create' = 'green'")]).unwrap();
    assert_eq!(theme.style("op.create").fg, Some(Color::Green));
    assert_eq!(theme.style("op.delete.more").fg, Some(Color::Red));
    assert_eq!(theme.style("title"), Style::new());
}

#[test]
fn a_theme_patches_the_bundled_one_of_its_own_name() {
    let text = "\u{feff}inherits = 'dark'\r\n[palette]\r\nadd = '#010203'\r\n[roles]\r\n\
                op.delete = { bg = '9', modifiers = ['bold'] }\r\n";
    let theme = own(&[("dark", text)]).unwrap();
    assert_eq!(theme.style("op.create").fg, Some(Color::Rgb(1, 2, 3)));
    assert_eq!(
        theme.style("op.delete"),
        Style::new().bg(Color::Indexed(9)).add_modifier(Modifier::BOLD)
    );
    assert_eq!(theme.style("op"), Theme::default().style("op"));
}

#[test]
fn mistakes_are_named() {
    for (text, expected) in [
        ("inherits = 'nope'", "no theme named \"nope\""),
        ("inherits = 't'", "inherits from itself"),
        ("version = 2", "theme format 2"),
        ("colours = 1", "unknown field `colours`"),
        ("[roles]\ntitel = 'red'", "no role named \"titel\""),
        ("[roles]\ntitle = 'rde'", "role title: \"rde\" is not a colour"),
        ("[roles]\ntitle = 3", "neither a colour nor a style"),
        ("[roles]\ntitle = { modifiers = ['fat'] }", "\"fat\" is not a modifier"),
    ] {
        let error = own(&[("t", text)]).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_environment_limits_colours_and_symbols() {
    let adapted = |variables: &[(&str, &str)]| {
        let find =
            |name: &str| variables.iter().find(|(n, _)| *n == name).map(|(_, v)| (*v).into());
        Theme::default().adapted(Terminal::described_by(find))
    };
    let create = |variables| adapted(variables).style("op.create").fg;
    assert_eq!(create(&[("NO_COLOR", "1"), ("COLORTERM", "truecolor")]), None);
    assert_eq!(
        create(&[("NO_COLOR", ""), ("COLORTERM", "24bit")]),
        Some(Color::Rgb(123, 211, 137))
    );
    assert_eq!(create(&[("TERM", "xterm-256color")]), Some(Color::Indexed(114)));
    assert_eq!(create(&[("TERM", "linux")]), Some(Color::Green));
    assert!(adapted(&[("LC_ALL", "C"), ("LANG", "en_US.UTF-8")]).ascii);
    assert!(!adapted(&[("LANG", "en_US.UTF-8")]).ascii);
}

#[test]
fn ascii_mode_keeps_markers_apart_and_names_whole() {
    let mut frame = Buffer::with_lines(["╭─▶ + ~ ± - ⊘ ✓ ✗ é “a–b”"]);
    Theme::bundled("mono").with_ascii(true).finish(&mut frame);
    assert_eq!(frame, Buffer::with_lines(["+-> + ~ % - / v x é “a–b”"]));
}
