//! English plurals as Pulumi's bridge forms them. Programs depend on these names, so the oddities
//! (`alloweds`, `datum`) are part of the contract.

/// Whole names only: `child` is here, and `first_child` follows the endings.
const IRREGULAR: &[(&str, &str)] = &[
    ("atlas", "atlases"),
    ("beef", "beefs"),
    ("cache", "caches"),
    ("cafe", "cafes"),
    ("cookie", "cookies"),
    ("curve", "curves"),
    ("foot", "feet"),
    ("genus", "genera"),
    ("goose", "geese"),
    ("hero", "heroes"),
    ("money", "monies"),
    ("move", "moves"),
    ("niche", "niches"),
    ("ox", "oxen"),
    ("tooth", "teeth"),
    ("wave", "waves"),
];

const UNCOUNTABLE: &[&str] =
    &["chassis", "equipment", "headquarters", "information", "news", "nexus", "series", "species"];
const UNCOUNTABLE_ENDINGS: &[&str] =
    &["media", "nese", "rese", "lese", "mese", "deer", "fish", "ois", "pox", "sheep"];

/// What may stand before an ending.
#[derive(Clone, Copy)]
enum After {
    Anything,
    OneOf(&'static [&'static str]),
    NoneOf(&'static str),
}

use After::{Anything, NoneOf, OneOf};

const LATIN: After = OneOf(&[
    "alumn", "bacill", "cact", "foc", "fung", "nucle", "radi", "stimul", "syllab", "termin", "vir",
]);
const SIBILANT: After = OneOf(&["x", "ch", "ss", "sh"]);

/// The first ending that fits is replaced.
const PLURALS: &[(After, &str, &str)] = &[
    (Anything, "quiz", "quizzes"),
    (OneOf(&["m", "l"]), "ouse", "ice"),
    (OneOf(&["matr", "vert", "ind"]), "ix", "ices"),
    (OneOf(&["matr", "vert", "ind"]), "ex", "ices"),
    (SIBILANT, "", "es"),
    (NoneOf("aeiouy"), "y", "ies"),
    (OneOf(&["qu"]), "y", "ies"),
    (NoneOf("f"), "fe", "ves"),
    (OneOf(&["l", "r", "e"]), "f", "ves"),
    (Anything, "sis", "ses"),
    (OneOf(&["t", "i"]), "um", "a"),
    (Anything, "person", "people"),
    (Anything, "man", "men"),
    (Anything, "child", "children"),
    (LATIN, "us", "i"),
    (OneOf(&["us", "alias"]), "", "es"),
    (OneOf(&["ax", "cris", "test"]), "is", "es"),
    (Anything, "s", "s"),
    (Anything, "", "s"),
];

const SINGULARS: &[(After, &str, &str)] = &[
    (OneOf(&["ss", "alias"]), "", ""),
    (OneOf(&["status", "alias", "fax", "tax", "wax"]), "es", ""),
    (OneOf(&["menu", "cache", "ouse", "tive", "shoe", "slave", "movie"]), "s", ""),
    (Anything, "matrices", "matrix"),
    (OneOf(&["vert", "ind"]), "ices", "ex"),
    (LATIN, "i", "us"),
    (OneOf(&["cris", "ax", "test"]), "es", "is"),
    (OneOf(&["o"]), "es", ""),
    (NoneOf("a"), "uses", "us"),
    (OneOf(&["m", "l"]), "ice", "ouse"),
    (SIBILANT, "es", ""),
    (OneOf(&["series", "news"]), "", ""),
    (NoneOf("aeiouy"), "ies", "y"),
    (OneOf(&["l", "r", "e"]), "ves", "f"),
    (NoneOf("fo"), "ves", "fe"),
    (OneOf(&["analy", "diagno", "parenthe", "progno", "synop", "the"]), "ses", "sis"),
    (OneOf(&["t", "i"]), "a", "um"),
    (Anything, "people", "person"),
    (Anything, "men", "man"),
    (Anything, "children", "child"),
    (Anything, "us", "us"),
    (Anything, "s", ""),
];

pub fn plural(name: &str) -> String {
    match IRREGULAR.iter().find(|(one, _)| *one == name) {
        Some((_, many)) => (*many).to_owned(),
        None if name == "people" => name.to_owned(),
        None => inflect(name, PLURALS),
    }
}

pub fn singular(name: &str) -> String {
    match IRREGULAR.iter().find(|(_, many)| *many == name) {
        Some((one, _)) => (*one).to_owned(),
        None => inflect(name, SINGULARS),
    }
}

fn inflect(name: &str, endings: &[(After, &str, &str)]) -> String {
    let lower = name.to_ascii_lowercase();
    if UNCOUNTABLE.contains(&name) || UNCOUNTABLE_ENDINGS.iter().any(|end| lower.ends_with(end)) {
        return name.to_owned();
    }
    for &(after, ending, replacement) in endings {
        let Some(stem) = lower.strip_suffix(ending) else { continue };
        // Only these endings heed case: `statuses` is one word, and `termsOfUses` is not.
        if ending.starts_with("us") && !name.ends_with(ending) {
            continue;
        }
        let fits = match after {
            Anything => true,
            OneOf(stems) => stems.iter().any(|end| stem.ends_with(end)),
            NoneOf(letters) => stem.ends_with(|last| !letters.contains(last)),
        };
        // What the two endings share stays as it was written: `hotPeople`, `hotPerson`.
        let shared = ending.bytes().zip(replacement.bytes()).take_while(|(a, b)| a == b).count();
        if fits {
            return format!("{}{}", &name[..stem.len() + shared], &replacement[shared..]);
        }
    }
    name.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plurals_are_the_bridges() {
        for (one, many) in [
            ("ingress", "ingresses"),
            ("allowed", "alloweds"),
            ("policy", "policies"),
            ("key", "keys"),
            ("global_secondary_index", "global_secondary_indices"),
            ("status", "statuses"),
            ("alias", "aliases"),
            ("prefix", "prefixes"),
            ("analysis", "analyses"),
            ("criterium", "criteria"),
            ("first_child", "first_children"),
            ("cookie", "cookies"),
            ("information", "information"),
            ("social_media", "social_media"),
            ("self", "selves"),
            ("hostAlias", "hostAliases"),
            ("termsOfUse", "termsOfUses"),
            ("firstChild", "firstChildren"),
        ] {
            assert_eq!((plural(one).as_str(), singular(many).as_str()), (many, one));
        }
        assert_eq!(plural("subnet_ids"), "subnet_ids");
        assert_eq!(plural("contact_information"), "contact_informations");
    }
}
