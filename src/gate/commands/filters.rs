//! Commands that only trim what is piped to them, and so may follow an approved command.

/// Whether a command reads nothing but its input, and writes nothing but its output.
pub fn is_plain_filter(words: &[String]) -> bool {
    let Some((program, arguments)) = words.split_first() else {
        return false;
    };
    // The options that take no value, those that take a number, and whether it takes a pattern.
    let (flags, with_number, takes_pattern) = match program.as_str() {
        "cat" => ("nsv", "", false),
        "head" | "tail" => ("q", "cn", false),
        "grep" | "egrep" => ("EFacinoqvwx", "ABCm", true),
        "sort" => ("nru", "", false),
        "uniq" => ("c", "", false),
        "wc" => ("clw", "", false),
        _ => return false,
    };
    let mut arguments = arguments.iter();
    while let Some(word) = arguments.next() {
        let Some(letters) = word.strip_prefix('-').filter(|letters| !letters.is_empty()) else {
            // Any word after the pattern may be taken for a file.
            return takes_pattern && arguments.next().is_none();
        };
        let rest = letters.trim_start_matches(|letter: char| flags.contains(letter));
        let is_plain = match rest.strip_prefix(|letter: char| with_number.contains(letter)) {
            Some("") => arguments.next().is_some_and(|value| is_number(value)),
            Some(value) => is_number(value),
            None => {
                rest.is_empty()
                    || (!with_number.is_empty() && is_number(rest) && !rest.starts_with(['-', '+']))
            }
        };
        if !is_plain {
            return false;
        }
    }
    true
}

fn is_number(word: &str) -> bool {
    word.parse::<i64>().is_ok()
}
