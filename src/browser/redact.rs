//! Taking credentials out of the addresses, headers and bodies of a page's requests. Pure.
//!
//! They are known by their names and their forms. Patterns are used, and no parsers, so that a body
//! which is malformed or cut short is still covered.

use std::sync::LazyLock;

use regex::Regex;

pub const HIDDEN: &str = "[hidden]";

/// Found in the names of secrets.
const SECRET_WORDS: &str = "pass(?:word|wd|phrase|code)|pwd|secret|token|authorization|cookie|\
    credential|(?:api|access|private)[-_]?key|session[-_]?(?:id|key)|[cx]srf|jwt|signature";
/// Secrets only as whole names.
const SECRET_NAMES: &str = "auth|pass|otp|pin|sig|sid|session";
/// A header's value that is shorter than this could be in a body by chance.
const MIN_ECHO: usize = 8;

/// In each, what is outside the groups is a secret.
static PATTERNS: LazyLock<Option<Vec<Regex>>> = LazyLock::new(|| {
    let letters = r"[a-z0-9_.%\[\]-]*";
    let name = format!("(?:{letters}(?:{SECRET_WORDS}){letters}|{SECRET_NAMES})");
    let patterns = [
        // JSON, a query or a form, a form with files, and an HTML field.
        format!(r#"("{name}"\s*:\s*")(?:[^"\\]|\\.)+"#),
        format!(r#"((?:^|[?&#;\s])(?:{name}|key)=)[^&\s"']+"#),
        format!(r#"(name="{name}"\r\n\r\n)[^\r]+"#),
        format!(r#"(name=["']{name}["'][^<>]*?(?:value|content)=["'])[^"']+"#),
        // A URL's password, a bearer token, and a JSON Web Token.
        r#"(://[^/\s:@"]*:)[^/\s"]+(@)"#.to_owned(),
        r"(bearer )[a-z0-9._~+/=-]{12,}".to_owned(),
        r"()eyJ[a-z0-9_-]{8,}\.[a-z0-9_-]{8,}\.[a-z0-9_-]*".to_owned(),
    ];
    let compile = |pattern: &String| Regex::new(&format!("(?i){pattern}")).ok();
    patterns.iter().map(compile).collect()
});

static SECRET_HEADER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(&format!(
        "{SECRET_WORDS}|(?:^|-)(?:{SECRET_NAMES}|key)(?:-|$)"
    ))
    .ok()
});

pub fn without_credentials(text: &str) -> String {
    let Some(patterns) = PATTERNS.as_ref() else {
        return HIDDEN.to_owned();
    };
    let replacement = format!("${{1}}{HIDDEN}${{2}}");
    patterns.iter().fold(text.to_owned(), |text, pattern| {
        pattern
            .replace_all(&text, replacement.as_str())
            .into_owned()
    })
}

/// `name` is in lower case.
pub fn is_secret_header(name: &str) -> bool {
    let pattern = SECRET_HEADER.as_ref();
    !name.starts_with("access-control-") && pattern.is_none_or(|pattern| pattern.is_match(name))
}

/// The secrets in a header, which a server may repeat in a body under any name.
pub fn secrets_in<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let cookie_value = |cookie: &'a str| Some(cookie.split_once('=')?.1.trim());
    let mut secrets: Vec<&str> = match name {
        "cookie" => value.split(';').filter_map(cookie_value).collect(),
        "set-cookie" => {
            let cookies = value.lines().filter_map(|line| line.split(';').next());
            cookies.filter_map(cookie_value).collect()
        }
        _ if is_secret_header(name) => value.rsplit(' ').take(1).collect(),
        _ => Vec::new(),
    };
    secrets.retain(|secret| secret.len() >= MIN_ECHO);
    secrets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_in_each_form_that_it_travels_in() {
        let texts = [
            r#"{"user": "ada", "newPassword": "a\"hunter2"}"#,
            "user=ada&user%5Bpassword%5D=hunter2",
            "http://ada:hunter2@localhost/?access_token=hunter2",
            "ada name=\"password\"\r\n\r\nhunter2\r\n",
            r#"ada <input name="csrfmiddlewaretoken" value="hunter2">"#,
        ];
        for text in texts {
            let shown = without_credentials(text);
            assert!(
                shown.contains("ada") && !shown.contains("hunter2"),
                "{shown}"
            );
        }
    }

    #[test]
    fn what_only_resembles_a_secret_stays() {
        let text = r#"{"author": "ada", "max_tokens": 5, "password": ["is too short"]}"#;
        assert_eq!(without_credentials(text), text);
        assert!(!is_secret_header("access-control-allow-credentials"));
        assert!(!is_secret_header("www-authenticate"));
        assert!(is_secret_header("x-api-key"));
    }
}
