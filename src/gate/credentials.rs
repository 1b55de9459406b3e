//! Tools' settings with their credentials taken out.
//!
//! A secret can go by any name. So a setting stays only if its name or its value's form is known
//! to be harmless. Comments go too, since old tokens are kept there.

/// Found in the names of settings that hold secrets.
const SECRET_WORDS: [&str; 8] = [
    "auth",
    "credential",
    "key",
    "otp",
    "pass",
    "pwd",
    "secret",
    "token",
];

/// The settings of npm and pnpm that stay, though their values are no switches, numbers or URLs.
const NPM_SETTINGS: &str = "\
    access allow-git allow-scripts audit-level before ca cache cache-dir cafile hoist-pattern \
    include install-strategy loglevel min-release-age-exclude minimum-release-age-exclude \
    node-linker noproxy no-proxy omit package-import-method prefix public-hoist-pattern registry \
    replace-registry-host resolution-mode save-prefix scope script-shell store-dir tag";

/// How the names of Gradle's own settings begin.
const GRADLE_SETTINGS: [&str; 4] = ["org.gradle.", "systemProp.", "kotlin.", "android."];

pub(super) fn mentions_secret(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| text.contains(word))
}

/// `text` without the user, password and query of each URL in it.
pub(super) fn urls_without_credentials(text: &str) -> String {
    let mut parts = text.split("://");
    let mut clean = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let address = without_user(part);
        clean += "://";
        match address.split_once('?') {
            Some((path, query)) => {
                let end = query.find([' ', ',', '|', '"', '\'']);
                clean += path;
                clean += &query[end.unwrap_or(query.len())..];
            }
            None => clean += address,
        }
    }
    clean
}

/// `address` is what follows `://`. Passwords are often not escaped, so they may hold `/` or `@`.
fn without_user(address: &str) -> &str {
    let authority = address.split('/').next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    let port = host.rsplit_once(':').map(|(_, port)| port);
    let is_host = port.is_none_or(|port| port.parse::<u16>().is_ok());
    // After a host, `/@` begins the name of an npm scope.
    let ends_user = |at: &usize| !(is_host && address[..*at].ends_with('/'));
    let mut signs = address.rmatch_indices('@').map(|(at, _)| at);
    signs
        .find(ends_user)
        .map_or(address, |at| &address[at + 1..])
}

/// An `.npmrc` with its registries and options, and nothing that signs in.
pub fn npmrc_without_credentials(text: &str) -> String {
    let mut clean = String::new();
    for (key, value) in text.lines().filter_map(|line| line.split_once('=')) {
        let key = key.trim();
        // What begins with `//` is one registry's sign-in.
        if key.starts_with(['#', ';', '/', '_', '"', '\'']) || mentions_secret(npm_name(key)) {
            continue;
        }
        let value = urls_without_credentials(value.trim());
        let value = value.split(['#', ';']).next().unwrap_or_default().trim();
        let is_known = NPM_SETTINGS.split(' ').any(|known| known == npm_name(key));
        if is_known || is_switch_or_url(value) || value.parse::<f32>().is_ok() {
            clean += &format!("{key}={value}\n");
        }
    }
    clean
}

/// A key without its scope, and without the brackets of a list.
fn npm_name(key: &str) -> &str {
    key.rsplit(':').next().unwrap_or(key).trim_end_matches("[]")
}

/// A `gradle.properties` with every value emptied that may be a secret. The keys stay, since a
/// build fails if it names one that is missing.
pub fn gradle_properties_without_credentials(text: &str) -> String {
    let joined = text.replace("\r\n", "\n").replace("\\\n", "");
    let mut clean = String::new();
    for line in joined.lines().map(str::trim) {
        if line.is_empty() || line.starts_with(['#', '!']) {
            continue;
        }
        let Some((key, value)) = line.split_once(['=', ':', ' ', '\t']) else {
            continue;
        };
        let value = value.trim_start_matches(['=', ':', ' ', '\t']);
        let value = urls_without_credentials(&value.replace("\\:", ":"));
        let is_known = GRADLE_SETTINGS.iter().any(|start| key.starts_with(start));
        let is_harmless = is_switch_or_url(&value) || (is_known && !mentions_secret(&value));
        if is_harmless && !mentions_secret(key) {
            clean += &format!("{key}={value}\n");
        } else if !is_known {
            clean += &format!("{key}=\n");
        }
    }
    clean
}

fn is_switch_or_url(value: &str) -> bool {
    let value = value.trim_matches(['"', '\'']);
    let mut schemes = ["http://", "https://", "socks5://"].into_iter();
    value == "true" || value == "false" || schemes.any(|scheme| value.starts_with(scheme))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_loses_its_user_password_and_query() {
        for (given, expected) in [
            ("https://a.test/x", "https://a.test/x"),
            ("https://a.test:81/@acme/", "https://a.test:81/@acme/"),
            ("https://me:p@ss@a.test/@acme", "https://a.test/@acme"),
            ("https://me:a/b/@a.test/", "https://a.test/"),
            ("https://token@a.test", "https://a.test"),
            (
                "https://a.test/?t=1 http://u:p@b",
                "https://a.test/ http://b",
            ),
            ("http://u:p@a,http://v:q@b|off", "http://a,http://b|off"),
        ] {
            assert_eq!(urls_without_credentials(given), expected);
        }
    }

    #[test]
    fn an_npmrc_keeps_its_registries_and_options() {
        let given = "registry = https://me:SECRET@a.test/ ; SECRET\r\n\
            @auth:registry=https://b.test/\n\
            //b.test/:_authToken=SECRET\n\
            # //b.test/:_authToken=SECRET\n\
            _auth=SECRET\notp=123456\nlicence=SECRET\nkey=\"SECRET\"\n\
            ignore-scripts=true\nmin-release-age=7\nomit[]=dev\n";
        assert_eq!(
            npmrc_without_credentials(given),
            "registry=https://a.test/\n@auth:registry=https://b.test/\n\
            ignore-scripts=true\nmin-release-age=7\nomit[]=dev\n"
        );
    }

    #[test]
    fn gradles_properties_keep_their_keys() {
        let given = "org.gradle.jvmargs = -Xmx2g\r\n# old=SECRET\ngpr.pat=SEC\\\n  RET\n\
            systemProp.http.proxyPassword=SECRET\nmirror: https\\://me:SECRET@a.test\n";
        assert_eq!(
            gradle_properties_without_credentials(given),
            "org.gradle.jvmargs=-Xmx2g\ngpr.pat=\nmirror=https://a.test\n"
        );
    }
}
