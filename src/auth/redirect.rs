//! Where a client may have the owner's browser sent back to: a site, a loopback port, or an app's
//! own scheme (RFC 8252).

use url::Url;

use crate::config;

/// Schemes that a browser or the system acts on itself, or that reach another computer. None is an
/// app's own.
const FOREIGN_SCHEMES: &str = "\
    about afp blob brave cifs content data dav davs devtools edge facetime feed file filesystem \
    ftp ftps gopher http https intent jar javascript ldap ldaps livescript mailto nfs rdp res \
    resource search search-ms sftp shell smb sms ssh tel telnet vbscript view-source vnc webcal \
    ws wss";
const FOREIGN_PREFIXES: [&str; 6] = ["chrome", "microsoft-", "moz-", "ms-", "web+", "x-apple"];

/// Whether an address opens an app on the owner's computer, by a scheme of that app's own.
pub fn is_app_link(url: &Url) -> bool {
    let scheme = url.scheme();
    let is_foreign = FOREIGN_SCHEMES.split(' ').any(|foreign| foreign == scheme)
        || FOREIGN_PREFIXES
            .iter()
            .any(|prefix| scheme.starts_with(prefix));
    // Windows reads one letter as a drive.
    !is_foreign && scheme.len() > 1 && !url.cannot_be_a_base()
}

/// The address, if it is fit to send the owner to.
pub(super) fn parse(written: &str) -> Option<Url> {
    let url = Url::parse(written).ok()?;
    let is_plain = url.fragment().is_none() && !url.authority().contains('@');
    (is_plain && (config::is_secure(&url) || is_app_link(&url))).then_some(url)
}

/// The match is exact but for a loopback port, which a program picks anew each time it asks.
pub(super) fn is_same(listed: &str, asked: &str) -> bool {
    listed == asked
        || portless_loopback(listed).is_some_and(|listed| Some(listed) == portless_loopback(asked))
}

fn portless_loopback(written: &str) -> Option<Url> {
    // `parse` takes http:// on loopback only.
    let mut url = parse(written).filter(|url| url.scheme() == "http")?;
    url.set_port(None).ok()?;
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_app_may_have_a_scheme_but_not_one_of_the_browsers() {
        for own in [
            "cursor://anysphere.cursor-mcp/oauth/callback",
            "com.example.app:/back",
            "vscode://a.b/c?d=e",
        ] {
            assert!(parse(own).is_some(), "{own}");
        }
        for foreign in [
            "javascript:alert(1)",
            " Java\tScript://a/%0aalert(1)",
            "data:/html,a",
            "file:///etc/hosts",
            "blob:https://a.example/b",
            "chrome://settings/",
            "ms-word://a/b",
            "smb://a.example/b",
            "c:/back",
            "http://a.example/",
            "app:back",
            "app://user@a/b",
            "app://a/b#c",
        ] {
            assert!(parse(foreign).is_none(), "{foreign}");
        }
    }

    #[test]
    fn only_a_loopback_port_may_differ() {
        for host in ["127.0.0.1", "[::1]", "localhost"] {
            let asked = format!("http://{host}:2/back");
            assert!(is_same(&format!("http://{host}:1/back"), &asked));
            assert!(is_same(&format!("http://{host}/back"), &asked));
            assert!(!is_same(&format!("http://{host}:1/other"), &asked));
        }
        assert!(!is_same(
            "http://localhost:1/back",
            "http://127.0.0.1:1/back"
        ));
        assert!(!is_same(
            "http://localhost/back",
            "http://localhost:1@a.example/back"
        ));
        assert!(!is_same(
            "https://a.example:1/back",
            "https://a.example:2/back"
        ));
        assert!(!is_same("app://localhost:1/back", "app://localhost:2/back"));
    }
}
