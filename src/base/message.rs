//! Text for a user that knows which options it names, so that each front end can spell them.
//!
//! A template puts each option in square brackets, with its value if it has one:
//! `message!("[--max-fits] needs [--rule bayesian], and the log has {rows} rows")`. The brackets are
//! not shown. An argument is plain text, unless it is a [`Message`] or an `Error`, whose options are
//! kept.

use std::collections::VecDeque;
use std::fmt::{self, Write};
use std::ops::{Deref, Range};

use serde::{Deserialize, Serialize};

use super::words::printable;

/// What an error says. It reads as a `str`, in which options are the command line's flags.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    text: String,
    mentions: Vec<Mention>,
}

/// One place where a message names an option.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Mention {
    span: Range<usize>,
    field: String,
    value: Option<String>,
}

/// Makes a [`Message`], as `format!` makes a `String`.
macro_rules! message {
    ($template:literal $($arguments:tt)*) => {
        $crate::base::message::Message::formatted($template, format_args!($template $($arguments)*))
    };
}

impl Message {
    /// `arguments` must be `template` with its values.
    pub(crate) fn formatted(template: &'static str, arguments: fmt::Arguments) -> Self {
        let between_values = template.split(['{', '}']).step_by(2);
        let mut builder = Builder {
            literals: between_values.filter(|text| !text.is_empty()).collect(),
            ..Builder::default()
        };
        builder.write_fmt(arguments).ok();
        builder.message
    }

    /// The message of a template that has no arguments.
    pub(crate) fn marked(template: &'static str) -> Self {
        let mut builder = Builder::default();
        builder.push_literal(template);
        builder.message
    }

    /// Puts spaces between `flags`.
    pub(crate) fn spaced(flags: impl IntoIterator<Item = Self>) -> Self {
        let joined = flags.into_iter().reduce(|a, b| message!("{a} {b}"));
        joined.unwrap_or_default()
    }

    /// The field name of each option, as often as it is named.
    pub(crate) fn fields(&self) -> impl Iterator<Item = &str> {
        self.mentions.iter().map(|mention| mention.field.as_str())
    }

    pub(crate) fn spelled(&self, mut spell: impl FnMut(&str, Option<&str>) -> String) -> String {
        let repeats = |a: &Mention, b: &Mention| {
            let have_values = a.value.is_some() && b.value.is_some();
            a.field == b.field && have_values && &self.text[a.span.end..b.span.start] == " "
        };
        let (mut text, mut copied) = (String::new(), 0);
        for run in self.mentions.chunk_by(repeats) {
            let values = Vec::from_iter(run.iter().filter_map(|mention| mention.value.as_deref()));
            let value = (!values.is_empty()).then(|| values.join(" "));
            text += &self.text[copied..run[0].span.start];
            text += &spell(&run[0].field, value.as_deref());
            copied = run[run.len() - 1].span.end;
        }
        text + &self.text[copied..]
    }

    /// Escapes the characters that could steer a terminal.
    pub(crate) fn printable(&self) -> Self {
        let moved = |offset: usize| printable(&self.text[..offset]).len();
        let escaped = |mention: &Mention| Mention {
            span: moved(mention.span.start)..moved(mention.span.end),
            field: mention.field.clone(),
            value: mention.value.as_deref().map(printable),
        };
        Self {
            text: printable(&self.text),
            mentions: self.mentions.iter().map(escaped).collect(),
        }
    }

    /// Takes the text from `start` on as `--flag`, `--flag value` or `--flag=value`. A value alone
    /// belongs to the option before it, as in `[--rule combinatorial] or [bayesian]`.
    fn mark(&mut self, start: usize) {
        let typed = &self.text[start..];
        let (name, value) = match typed.strip_prefix("--") {
            None => match self.fields().last() {
                Some(earlier) => (earlier, Some(typed)),
                // Python's `encoders` is named as an option is, but has no flag.
                None => return,
            },
            Some(flag) => match flag.split_once([' ', '=']) {
                Some((name, value)) => (name, Some(value)),
                None => (flag, None),
            },
        };
        self.mentions.push(Mention {
            span: start..self.text.len(),
            field: name.replace('-', "_"),
            value: value.map(|value| unquoted(value).into()),
        });
    }
}

/// Without the quotes that a shell needs.
fn unquoted(word: &str) -> &str {
    let inner = word.strip_prefix('\'');
    inner
        .and_then(|rest| rest.strip_suffix('\''))
        .unwrap_or(word)
}

/// A message displays these two empty strings around each option. A [`Builder`] knows them by their
/// addresses, which no text can imitate, and any other writer gets nothing.
fn edges() -> [&'static str; 2] {
    static ANCHOR: &str = "edges";
    [&ANCHOR[1..1], &ANCHOR[2..2]]
}

#[derive(Default)]
struct Builder {
    message: Message,
    /// The text between the template's values. Formatting writes each in one call, and in order.
    literals: VecDeque<&'static str>,
    /// Where the option that is being written starts.
    start: Option<usize>,
}

impl Builder {
    fn push_literal(&mut self, literal: &str) {
        for character in literal.chars() {
            match character {
                '[' => self.open(),
                ']' => self.close(),
                _ => self.message.text.push(character),
            }
        }
    }

    fn open(&mut self) {
        self.start = Some(self.message.text.len());
    }

    fn close(&mut self) {
        if let Some(start) = self.start.take() {
            self.message.mark(start);
        }
    }
}

impl Write for Builder {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let [opening, closing] = edges();
        if std::ptr::eq(text, opening) {
            self.open();
        } else if std::ptr::eq(text, closing) {
            self.close();
        } else if let Some(literal) = self.literals.pop_front_if(|next| *next == text) {
            self.push_literal(literal);
        } else {
            self.message.text += text;
        }
        Ok(())
    }
}

impl fmt::Display for Message {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [opening, closing] = edges();
        let mut copied = 0;
        for Mention { span, .. } in &self.mentions {
            let (before, option) = (&self.text[copied..span.start], &self.text[span.clone()]);
            for text in [before, opening, option, closing] {
                out.write_str(text)?;
            }
            copied = span.end;
        }
        out.write_str(&self.text[copied..])
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.text.fmt(out)
    }
}

impl Deref for Message {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        let mentions = Vec::new();
        Self { text, mentions }
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;
    use crate::base::wire::{decode, encode};

    fn shown(message: &Message) -> String {
        message.spelled(|field, value| match value {
            Some(value) => format!("<{field}|{value}>"),
            None => format!("<{field}>"),
        })
    }

    #[test]
    fn brackets_mark_options_and_are_not_shown() {
        let (rows, name) = (3, "a b[0]");
        let message = message!("[--max-fits] has {rows:02}: [--by={name}], [--rule a] or [b]");
        assert_eq!(&*message, "--max-fits has 03: --by=a b[0], --rule a or b");
        assert_eq!(message.to_string(), *message);
        let expected = "<max_fits> has 03: <by|a b[0]>, <rule|a> or <rule|b>";
        assert_eq!(shown(&message), expected);
    }

    #[test]
    fn a_repeated_flag_is_spelled_once() {
        let flags = ["'a=x,y[0]'", "b=z"].map(|group| message!("[--group={group}]"));
        assert_eq!(shown(&Message::spaced(flags)), "<group|a=x,y[0] b=z>");
    }

    #[test]
    fn a_keyword_with_no_flag_stays_as_it_is() {
        let option = "encoders";
        assert_eq!(shown(&message!("[{option} top]: no")), "encoders top: no");
    }

    #[test]
    fn values_are_never_options() {
        for name in ["--seed", "[--seed]", "[--keep]", "]", "[", ""] {
            let message = message!("{name} is not in [--keep {name}], nor is {name}");
            let expected = format!("{name} is not in <keep|{name}>, nor is {name}");
            assert_eq!(shown(&message), expected);
            assert_eq!(shown(&name.into()), name);
        }
    }

    #[test]
    fn options_survive_nesting_escaping_and_the_wire() {
        let name = "a\nb";
        let error = Error::Input(message!("{name} needs [--by {name}]"));
        let error: Error = decode(&encode(&error).unwrap()).unwrap();
        let outer = message!("[--seed]: {error}.");
        assert_eq!(shown(&outer), r"<seed>: a\nb needs <by|a\nb>.");
    }
}
