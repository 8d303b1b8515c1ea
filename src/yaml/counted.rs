//! Ends the parser's input after so many tokens.
//!
//! Brackets may turn out to be a key, so the parser keeps every token in them before it reports the
//! first. A count of its events would come after the memory is spent.

use std::cell::Cell;

use saphyr_parser::input::SkipTabs;
use saphyr_parser::{Input, StrInput};

pub struct Counted<'t> {
    text: StrInput<'t>,
    tokens_left: &'t Cell<usize>,
}

impl<'t> Counted<'t> {
    pub fn new(text: &'t str, tokens_left: &'t Cell<usize>) -> Self {
        Self { text: StrInput::new(text), tokens_left }
    }
}

macro_rules! pass_on {
    ($(fn $name:ident(&self $(, $argument:ident: $kind:ty)*) -> $result:ty;)*) => {$(
        fn $name(&self $(, $argument: $kind)*) -> $result {
            self.text.$name($($argument),*)
        }
    )*};
    ($(fn $name:ident(&mut self $(, $argument:ident: $kind:ty)*) $(-> $result:ty)?;)*) => {$(
        fn $name(&mut self $(, $argument: $kind)*) $(-> $result)? {
            self.text.$name($($argument),*)
        }
    )*};
}

impl Input for Counted<'_> {
    /// The parser looks for a byte order mark once before each token.
    fn next_char_is(&self, c: char) -> bool {
        if c == '\u{feff}' {
            self.tokens_left.set(self.tokens_left.get().saturating_sub(1));
        }
        self.text.next_char_is(c)
    }

    fn next_is_z(&self) -> bool {
        self.tokens_left.get() == 0 || self.text.next_is_z()
    }

    pass_on! {
        fn buflen(&self) -> usize;
        fn bufmaxlen(&self) -> usize;
        fn buf_is_empty(&self) -> bool;
        fn peek(&self) -> char;
        fn peek_nth(&self, n: usize) -> char;
        fn peek_opt(&self) -> Option<char>;
        fn nth_char_is(&self, n: usize, c: char) -> bool;
        fn next_2_are(&self, a: char, b: char) -> bool;
        fn next_3_are(&self, a: char, b: char, c: char) -> bool;
        fn next_is_document_indicator(&self) -> bool;
        fn next_is_document_start(&self) -> bool;
        fn next_is_document_end(&self) -> bool;
        fn next_can_be_plain_scalar(&self, in_flow: bool) -> bool;
        fn next_is_blank_or_break(&self) -> bool;
        fn next_is_blank_or_breakz(&self) -> bool;
        fn next_is_blank(&self) -> bool;
        fn next_is_break(&self) -> bool;
        fn next_is_breakz(&self) -> bool;
        fn next_is_flow(&self) -> bool;
        fn next_is_digit(&self) -> bool;
        fn next_is_alpha(&self) -> bool;
    }

    pass_on! {
        fn lookahead(&mut self, count: usize);
        fn raw_read_ch(&mut self) -> char;
        fn raw_read_non_breakz_ch(&mut self) -> Option<char>;
        fn skip(&mut self);
        fn skip_n(&mut self, count: usize);
        fn look_ch(&mut self) -> char;
        fn skip_ws_to_eol(&mut self, tabs: SkipTabs) -> (usize, Result<SkipTabs, &'static str>);
        fn skip_while_non_breakz(&mut self) -> usize;
        fn skip_while_blank(&mut self) -> usize;
        fn fetch_while_is_alpha(&mut self, out: &mut String) -> usize;
        fn fetch_while_is_yaml_non_space(&mut self, out: &mut String) -> usize;
    }
}

#[cfg(test)]
mod tests {
    use saphyr_parser::Parser;

    use super::*;

    #[test]
    fn tokens_are_counted_and_the_parser_reads_no_further() {
        let text = "['a, b, c', \"\\n\\n\"]";
        let left = Cell::new(100);
        assert!(Parser::new(Counted::new(text, &left)).all(|event| event.is_ok()));
        assert_eq!(left.get(), 95);

        let text = format!("[{}]", "1,".repeat(1000));
        left.set(100);
        let events = Parser::new(Counted::new(&text, &left)).map_while(Result::ok);
        assert!(events.count() < 60);
    }
}
