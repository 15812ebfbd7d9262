//! Finds the options that a message names.
//!
//! Messages are written with the command line's flags, such as `--policy gaussian`. Other front
//! ends spell them in their own way.

use std::ops::Range;

use crate::base::error::Error;

/// What may follow a flag.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    Choice(&'static [&'static str]),
    /// A word with a digit in it, such as `0.5`, `256M` or `poly:2`.
    Quantity,
    /// A name from the log, which may be any text.
    Name,
}

/// The fields of `Settings`, `ReadOptions`, `ProbeSettings` and `AuditSettings` that have a flag.
const OPTIONS: &[(&str, Takes)] = &[
    ("actions", Takes::Name),
    ("alternative", Takes::Name),
    ("backend", Takes::Choice(&["auto", "gpu", "cpu"])),
    ("basis", Takes::Quantity),
    ("batch_size", Takes::Quantity),
    ("bounds", Takes::Quantity),
    ("by", Takes::Name),
    ("categorical", Takes::Name),
    ("correction", Takes::Choice(&["bonferroni", "holm", "none"])),
    ("covariance", Takes::Choice(&["diagonal", "full"])),
    ("decision", Takes::Name),
    ("deterministic", Takes::Nothing),
    ("devices", Takes::Quantity),
    ("drop_missing", Takes::Nothing),
    ("episodes", Takes::Name),
    ("every", Takes::Quantity),
    ("exclude", Takes::Name),
    ("features", Takes::Name),
    ("forbid", Takes::Name),
    ("group", Takes::Name),
    ("hidden", Takes::Quantity),
    ("lags", Takes::Quantity),
    ("layers", Takes::Quantity),
    ("keep", Takes::Name),
    ("mask", Takes::Name),
    ("max_calls", Takes::Quantity),
    ("max_fits", Takes::Quantity),
    ("memory", Takes::Quantity),
    ("min_effect", Takes::Quantity),
    ("no_intercept", Takes::Nothing),
    ("observations", Takes::Name),
    ("per_action", Takes::Name),
    (
        "policy",
        Takes::Choice(&["auto", "boltzmann", "gaussian", "neural"]),
    ),
    ("reference_action", Takes::Name),
    ("regions", Takes::Quantity),
    (
        "returns",
        Takes::Choice(&["continuous", "discrete", "probabilities", "logits"]),
    ),
    ("rounds", Takes::Quantity),
    (
        "rule",
        Takes::Choice(&["simplified", "combinatorial", "bayesian"]),
    ),
    ("search", Takes::Choice(&["pruned", "exhaustive"])),
    ("seed", Takes::Quantity),
    ("shift", Takes::Quantity),
    ("sigma", Takes::Quantity),
    ("significance", Takes::Quantity),
    ("squash", Takes::Choice(&["tanh"])),
    (
        "strategy",
        Takes::Choice(&["fixed", "random", "gradient", "coverage"]),
    ),
    ("test", Takes::Choice(&["auto", "lr", "robust"])),
    (
        "unit",
        Takes::Choice(&["feature", "sensor", "action", "parameter"]),
    ),
    ("weights", Takes::Name),
    ("where", Takes::Name),
];

/// Only what comes after a name tells it from the rest of a sentence. `--name=value` needs none of
/// these.
const AFTER_A_NAME: [&str; 4] = [
    ": no feature has",
    ": no such action",
    ": the log holds nothing",
    " if each row",
];

/// From one of these to its end, a message only lists names from the log.
const BEFORE_A_LIST: [&str; 3] = [". Did you mean ", ". The choices are ", ". The log holds "];

/// One place where a message names an option.
struct Mention {
    span: Range<usize>,
    option: &'static str,
    value: Option<String>,
}

impl Error {
    /// The options that the message names, in order, as field names such as `"drop_missing"`.
    pub fn options(&self) -> Vec<&'static str> {
        let mut options = Vec::new();
        for mention in mentions(self.advice()) {
            if !options.contains(&mention.option) {
                options.push(mention.option);
            }
        }
        options
    }

    /// The message, with each flag replaced by what `spell` makes of its field name and any value.
    ///
    /// A flag that is repeated, as `--bounds` is for each dimension, makes one call, with spaces
    /// between its values. Names from the log stay as they are, unless one is exactly a flag, such
    /// as `--seed`, and stands in a sentence as a flag would.
    ///
    /// ```
    /// let error = policyspace::Error::Usage("--max-fits needs --rule bayesian".into());
    /// let message = error.spelled(|option, value| match value {
    ///     Some(value) => format!("{option}={value:?}"),
    ///     None => option.into(),
    /// });
    /// assert_eq!(message, r#"max_fits needs rule="bayesian""#);
    /// ```
    pub fn spelled(&self, spell: impl FnMut(&str, Option<&str>) -> String) -> String {
        match self.advice() {
            "" => self.to_string(),
            message => spelled(message, spell),
        }
    }

    /// The message, if it is one that may name options. A path never does, whatever it looks like.
    fn advice(&self) -> &str {
        match self {
            Self::Usage(message)
            | Self::Input(message)
            | Self::Limit(message)
            | Self::Device(message) => message,
            Self::File { .. } | Self::Interrupted => "",
        }
    }
}

/// [`Error::spelled`], for any message.
pub fn spelled(message: &str, mut spell: impl FnMut(&str, Option<&str>) -> String) -> String {
    let mut text = String::new();
    let mut copied = 0;
    for mention in mentions(message) {
        text += &message[copied..mention.span.start];
        text += &spell(mention.option, mention.value.as_deref());
        copied = mention.span.end;
    }
    text + &message[copied..]
}

fn mentions(message: &str) -> Vec<Mention> {
    let message = without_listed_names(message);
    let mut found: Vec<Mention> = Vec::new();
    for (start, _) in message.match_indices("--") {
        let is_within_last = found.last().is_some_and(|last| start < last.span.end);
        // After a quote, it is a user's text or another program's flag.
        let begins_word = start == 0 || message[..start].ends_with([' ', '\n', '(']);
        if is_within_last || !begins_word {
            continue;
        }
        let Some((mention, takes)) = flag_at(message, start) else {
            continue;
        };
        if found
            .last_mut()
            .is_some_and(|last| last.absorb(&mention, message))
        {
            continue;
        }
        let alternatives =
            std::iter::successors(Some(mention), |last| last.alternative(takes, message));
        found.extend(alternatives);
    }
    found
}

fn without_listed_names(message: &str) -> &str {
    let starts = BEFORE_A_LIST
        .iter()
        .filter_map(|phrase| message.find(phrase));
    &message[..starts.min().unwrap_or(message.len())]
}

fn flag_at(message: &str, start: usize) -> Option<(Mention, Takes)> {
    let name_start = start + "--".len();
    let is_in_name = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    let name = message[name_start..].split(|c| !is_in_name(c)).next()?;
    let &(option, takes) = OPTIONS
        .iter()
        .find(|(field, _)| field.replace('_', "-") == name)?;
    let name_end = name_start + name.len();
    let value = takes.value_in(&message[name_end..]);
    let end = name_end + value.map_or(0, |value| " ".len() + value.len());
    let mention = Mention {
        span: start..end,
        option,
        value: value.map(|word| unquoted(word).into()),
    };
    Some((mention, takes))
}

impl Takes {
    /// The value in the text that follows a flag, if it is not just the rest of the sentence.
    fn value_in(self, text: &str) -> Option<&str> {
        if let Some(attached) = text.strip_prefix('=') {
            return Some(first_word(attached));
        }
        let text = text.strip_prefix(' ')?;
        let word = first_word(text);
        match self {
            Self::Nothing => None,
            Self::Choice(choices) => choices.contains(&word).then_some(word),
            Self::Quantity => word.contains(|c: char| c.is_ascii_digit()).then_some(word),
            Self::Name => {
                let ends = AFTER_A_NAME.iter().filter_map(|phrase| text.find(phrase));
                ends.min().map(|end| &text[..end])
            }
        }
    }
}

impl Mention {
    /// Takes in `next` if it repeats this flag at once, as in `--bounds=0,1 --bounds=0,2`.
    fn absorb(&mut self, next: &Self, message: &str) -> bool {
        let repeats = next.option == self.option && &message[self.span.end..next.span.start] == " ";
        let (true, Some(values), Some(value)) = (repeats, &mut self.value, &next.value) else {
            return false;
        };
        *values = format!("{values} {value}");
        self.span.end = next.span.end;
        true
    }

    /// The second choice in `--rule combinatorial or bayesian`.
    fn alternative(&self, takes: Takes, message: &str) -> Option<Self> {
        let (Takes::Choice(choices), Some(_)) = (takes, &self.value) else {
            return None;
        };
        let text = message[self.span.end..].strip_prefix(" or ")?;
        let start = message.len() - text.len();
        let word = first_word(text);
        choices.contains(&word).then(|| Self {
            span: start..start + word.len(),
            option: self.option,
            value: Some(word.into()),
        })
    }
}

/// Without the quotes that a shell needs.
fn unquoted(word: &str) -> &str {
    let inner = word
        .strip_prefix('\'')
        .and_then(|rest| rest.strip_suffix('\''));
    inner.unwrap_or(word)
}

/// Without the sentence's punctuation.
fn first_word(text: &str) -> &str {
    let word = text.split(char::is_whitespace).next().unwrap_or_default();
    word.trim_end_matches(['.', ',', ';', ':', ')'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bracketed(option: &str, value: Option<&str>) -> String {
        match value {
            Some(value) => format!("<{option}|{value}>"),
            None => format!("<{option}>"),
        }
    }

    #[test]
    fn values_are_told_from_the_rest_of_the_sentence() {
        let cases = [
            ("add --policy gaussian", "add <policy|gaussian>"),
            ("use --drop-missing.", "use <drop_missing>."),
            ("--policy must be set", "<policy> must be set"),
            ("--policy neural, or less", "<policy|neural>, or less"),
            ("Try --basis poly:2, or", "Try <basis|poly:2>, or"),
            ("--sigma has 3 values", "<sigma> has 3 values"),
            ("such as --bounds=-1,1.5. If", "such as <bounds|-1,1.5>. If"),
            ("--bounds=0,1 --bounds=0,inf: so", "<bounds|0,1 0,inf>: so"),
            ("as with --group='a=b,c[0]'.", "as with <group|a=b,c[0]>."),
            ("--keep or --group.", "<keep> or <group>."),
            ("--keep names every feature", "<keep> names every feature"),
            ("--features: a is the action", "<features>: a is the action"),
            (
                "--keep é b: no feature has it",
                "<keep|é b>: no feature has it",
            ),
            (
                "--keep --by: no feature has it",
                "<keep|--by>: no feature has it",
            ),
            (
                "--observations x if each row",
                "<observations|x> if each row",
            ),
            (
                "--rule combinatorial or bayesian; the",
                "<rule|combinatorial> or <rule|bayesian>; the",
            ),
            ("--test lr or more rows", "<test|lr> or more rows"),
        ];
        for (message, expected) in cases {
            assert_eq!(spelled(message, bracketed), expected);
        }
    }

    #[test]
    fn other_text_stays_as_it_is() {
        let messages = [
            "--foo is missing in row 3",
            "--rules, --by_hand, --seedé, ---by, a--by and --",
            "build psi with `--features libhdf5`",
        ];
        for message in messages {
            assert_eq!(spelled(message, bracketed), message);
        }
        let error = Error::file("--seed 1.csv".as_ref(), "gone");
        assert_eq!(error.spelled(bracketed), "--seed 1.csv: gone");
        assert!(error.options().is_empty());
    }

    #[test]
    fn listed_names_are_not_options() {
        let cases = [
            (
                "--keep seed: no feature has that name",
                ". Did you mean --seed? The choices are --seed and --by",
                "<keep|seed>: no feature has that name",
            ),
            (
                "--by x: the log holds nothing of that name",
                ". The choices are --alpha and --test",
                "<by|x>: the log holds nothing of that name",
            ),
            (
                "name it with --actions",
                ". The log holds --rule and --seed",
                "name it with <actions>",
            ),
        ];
        for (advice, names, expected) in cases {
            let error = Error::Input(format!("{advice}{names}"));
            assert_eq!(error.spelled(bracketed), format!("{expected}{names}"));
            assert_eq!(error.options().len(), 1);
        }
    }

    #[test]
    fn an_error_lists_each_option_once() {
        let error = Error::Usage("--min-effect needs --rule simplified or combinatorial".into());
        assert_eq!(error.options(), ["min_effect", "rule"]);
    }

    #[cfg(feature = "cli")]
    #[test]
    fn the_table_holds_every_flag() {
        use clap::Args;

        use crate::sim::ProbeSettings;
        use crate::{ReadOptions, Settings};

        let adders = [
            Settings::augment_args,
            ReadOptions::augment_args,
            ProbeSettings::augment_args,
            crate::options::AuditSettings::augment_args,
        ];
        let commands = adders.map(|add| add(clap::Command::new("psi")));
        let flags: Vec<_> = commands
            .iter()
            .flat_map(clap::Command::get_arguments)
            .collect();
        for flag in &flags {
            let field = flag.get_id().as_str();
            let entry = OPTIONS.iter().find(|(option, _)| *option == field);
            let (_, takes) = entry.unwrap_or_else(|| panic!("OPTIONS lacks {field}"));
            assert_eq!(flag.get_long(), Some(field.replace('_', "-").as_str()));
            assert_eq!(
                *takes != Takes::Nothing,
                flag.get_action().takes_values(),
                "{field}"
            );
            let possible = flag.get_possible_values();
            let possible: Vec<_> = possible.iter().map(|value| value.get_name()).collect();
            match takes {
                Takes::Nothing => {}
                Takes::Choice(choices) => assert_eq!(possible, *choices),
                Takes::Quantity | Takes::Name => assert!(possible.is_empty(), "{field}"),
            }
        }
        for (option, _) in OPTIONS {
            assert!(
                flags.iter().any(|flag| flag.get_id() == option),
                "{option} has no flag"
            );
        }
    }
}
