//! An OAuth client, and the owner at its consent page.

use std::collections::BTreeMap;

use url::form_urlencoded::Serializer;

use super::http::{Response, request};
use super::{Chat, Machine, Value, json};

/// The example pair of RFC 7636.
pub const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
pub const BACK: &str = "https://client.example/back?from=app";
pub const SIGNING_KEY: &str = "lak_a-key-that-signs-access-tokens-in-the-tests";

type Fields<'a> = &'a [(&'a str, &'a str)];

#[derive(Clone)]
pub struct Client {
    /// Where the server listens.
    pub base: String,
    pub id: String,
    pub secret: String,
}

impl Client {
    pub fn register(base: &str, metadata: Value) -> Self {
        let answer = request(
            "POST",
            &format!("{base}/oauth/register"),
            &[],
            &metadata.to_string(),
        );
        assert_eq!(answer.status, 201, "{}", answer.body);
        let field = |name: &str| answer.json()[name].as_str().unwrap_or_default().to_owned();
        Self {
            base: base.to_owned(),
            id: field("client_id"),
            secret: field("client_secret"),
        }
    }

    pub fn of(machine: &Machine) -> Self {
        Self::register(
            &machine.remote_base(),
            json!({ "client_name": "Tester", "redirect_uris": [BACK] }),
        )
    }

    pub fn page_url(&self, changes: Fields<'_>) -> String {
        format!("{}/oauth/authorize?{}", self.base, self.asking(changes))
    }

    pub fn submit(&self, code: &str) -> Response {
        self.submit_to(BACK, code)
    }

    pub fn submit_to(&self, back: &str, code: &str) -> Response {
        self.post(
            "authorize",
            &self.asking(&[("redirect_uri", back), ("code", code)]),
        )
    }

    /// The authorization code.
    pub fn consent(&self, machine: &Machine) -> String {
        self.submit(&machine.cli(&["pair"])).returned("code")
    }

    pub fn exchange(&self, code: &str, changes: Fields<'_>) -> Response {
        let usual = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", VERIFIER),
            ("redirect_uri", BACK),
        ];
        self.post("token", &self.encode(&usual, changes))
    }

    pub fn connect(&self, machine: &Machine) -> Value {
        self.exchange(&self.consent(machine), &[]).json()
    }

    pub fn refresh(&self, tokens: &Value) -> Value {
        let usual = [
            ("grant_type", "refresh_token"),
            ("refresh_token", tokens["refresh_token"].as_str().unwrap()),
        ];
        self.post("token", &self.encode(&usual, &[])).json()
    }

    pub fn chat(&self, tokens: &Value) -> Chat {
        let token = Some(
            tokens["access_token"]
                .as_str()
                .unwrap_or_else(|| panic!("{tokens}"))
                .to_owned(),
        );
        Chat {
            token,
            ..Chat::new(&format!("{}/mcp", self.base), "oauth").by(None)
        }
    }

    pub fn post(&self, route: &str, form: &str) -> Response {
        request(
            "POST",
            &format!("{}/oauth/{route}", self.base),
            &[("Content-Type", "application/x-www-form-urlencoded")],
            form,
        )
    }

    fn asking(&self, changes: Fields<'_>) -> String {
        let usual = [
            ("response_type", "code"),
            ("redirect_uri", BACK),
            ("state", "a&b \"c\""),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
        ];
        self.encode(&usual, changes)
    }

    fn encode(&self, usual: Fields<'_>, changes: Fields<'_>) -> String {
        let own = [("client_id", &*self.id), ("client_secret", &*self.secret)];
        let fields: BTreeMap<_, _> = own.iter().chain(usual).chain(changes).copied().collect();
        Serializer::new(String::new())
            .extend_pairs(fields.iter().filter(|(_, value)| !value.is_empty()))
            .finish()
    }
}

impl Machine {
    /// With a key in the file, the server makes none in the system's own keychain.
    pub fn with_signing_key(self) -> Self {
        let credentials = json!({ "OAUTH_SIGNING_KEY": { "in": "file", "secret": SIGNING_KEY } });
        self.write(
            "../state/credentials.json",
            json!({ "version": 1, "credentials": credentials }).to_string(),
        );
        self
    }

    pub fn remote_base(&self) -> String {
        self.cli(&["url"]).split("/mcp").next().unwrap().to_owned()
    }
}

impl Response {
    /// A parameter of the redirect.
    #[track_caller]
    pub fn returned(&self, name: &str) -> String {
        let location = self
            .location
            .as_ref()
            .unwrap_or_else(|| panic!("{}: {}", self.status, self.body));
        location
            .query_pairs()
            .find(|(key, _)| key == name)
            .unwrap_or_else(|| panic!("{location}"))
            .1
            .into_owned()
    }
}
