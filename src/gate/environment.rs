//! The variables that the programs which Longarm starts inherit.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::credentials::{mentions_secret, urls_without_credentials};
use super::policy::{Environment, Policy};
use super::tool_folders::moves_a_folder;
use crate::config::owner_environment;

/// What `environment = "minimal"` lets through. A trailing `*` stands for any ending.
const MINIMAL_ENVIRONMENT: &str = "\
    PATH HOME USER LOGNAME SHELL TZ TMPDIR LANG LANGUAGE LC_* ZDOTDIR XDG_CONFIG_HOME \
    XDG_CACHE_HOME XDG_DATA_HOME XDG_DATA_DIRS HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY \
    SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS \
    GIT_SSL_CAINFO PIP_CERT CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN GOPATH GOROOT JAVA_HOME \
    ANDROID_HOME DOTNET_ROOT NVM_DIR VOLTA_HOME PNPM_HOME PYENV_ROOT RBENV_ROOT ASDF_DIR \
    ASDF_DATA_DIR VIRTUAL_ENV CONDA_PREFIX HOMEBREW_PREFIX PKG_CONFIG_PATH LD_LIBRARY_PATH \
    SDKROOT DEVELOPER_DIR SYSTEMROOT WINDIR COMSPEC PATHEXT TEMP TMP USERPROFILE USERNAME APPDATA \
    LOCALAPPDATA PROGRAMFILES* SYSTEMDRIVE HOMEDRIVE HOMEPATH PROGRAMDATA PROGRAMW6432 \
    COMMONPROGRAM* ALLUSERSPROFILE PUBLIC COMPUTERNAME USERDOMAIN OS PROCESSOR_* \
    NUMBER_OF_PROCESSORS PSMODULEPATH POWERSHELL_TELEMETRY_OPTOUT DOTNET_CLI_TELEMETRY_OPTOUT \
    FNM_DIR SDKMAN_DIR MISE_CONFIG_DIR DIRENV_CONFIG PYENV_VERSION GOBIN GOENV GOTOOLCHAIN \
    MAVEN_HOME GRADLE_HOME GRADLE_RO_DEP_CACHE PIP_CONFIG_FILE PIP_NO_CACHE_DIR UV_CONFIG_FILE \
    UV_LINK_MODE UV_NATIVE_TLS POETRY_HOME POETRY_DATA_DIR POETRY_VIRTUALENVS_IN_PROJECT \
    NPM_CONFIG_PREFIX NPM_CONFIG_CAFILE NPM_CONFIG_IGNORE_SCRIPTS CARGO_HTTP_CAINFO \
    COREPACK_ENABLE_* COREPACK_INTEGRITY_KEYS";

/// Registries and mirrors, which pass without the credentials in their URLs. A `*` stands for any
/// text.
const REGISTRIES: &str = "\
    NPM_CONFIG_REGISTRY NPM_CONFIG_@*:REGISTRY NPM_CONFIG_DISTURL PNPM_CONFIG_REGISTRY \
    YARN_REGISTRY YARN_NPM_REGISTRY_SERVER YARN_UNSAFE_HTTP_WHITELIST BUN_CONFIG_REGISTRY \
    COREPACK_NPM_REGISTRY NODEJS_ORG_MIRROR NVM_NODEJS_ORG_MIRROR PLAYWRIGHT_*DOWNLOAD_HOST \
    PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_NO_INDEX PIP_TRUSTED_HOST UV_INDEX \
    UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_INSECURE_HOST \
    UV_PYTHON_INSTALL_MIRROR POETRY_REPOSITORIES_*_URL CARGO_REGISTRIES_*_INDEX \
    CARGO_REGISTRIES_*_PROTOCOL CARGO_REGISTRY_DEFAULT RUSTUP_DIST_SERVER GOPROXY GONOPROXY \
    GOPRIVATE GOSUMDB GONOSUMDB GOINSECURE MVNW_REPOURL";

/// Lists of options, which pass unless one of them may be a secret.
const OPTIONS: [&str; 4] = ["GOFLAGS", "GRADLE_OPTS", "MAVEN_ARGS", "MAVEN_OPTS"];

impl Policy {
    /// The variables that this policy lets a command inherit.
    pub fn child_environment(&self) -> BTreeMap<OsString, OsString> {
        let mut environment = owner_environment();
        if self.environment == Environment::Minimal {
            environment.retain(|name, value| self.admit_variable(&name.to_string_lossy(), value));
        }
        environment
    }

    /// Whether the minimal environment has this variable. Credentials are taken out of `value`.
    fn admit_variable(&self, name: &str, value: &mut OsString) -> bool {
        let name = name.to_ascii_uppercase();
        if self.passes_variable(&name) || moves_a_folder(&name) {
            return true;
        }
        let Some(text) = value.to_str() else {
            return false;
        };
        let is_safe_options = OPTIONS.contains(&name.as_str()) && !mentions_secret(text);
        if !is_safe_options && !names_registry(&name) {
            return false;
        }
        *value = urls_without_credentials(text).into();
        true
    }

    /// `name` is in upper case.
    fn passes_variable(&self, name: &str) -> bool {
        let matches = |pattern: &str| {
            let pattern = pattern.to_ascii_uppercase();
            match pattern.strip_suffix('*') {
                Some(start) => name.starts_with(start),
                None => name == pattern,
            }
        };
        MINIMAL_ENVIRONMENT.split(' ').any(matches)
            || self.pass_env.iter().map(String::as_str).any(matches)
    }
}

fn names_registry(name: &str) -> bool {
    REGISTRIES
        .split(' ')
        .any(|pattern| match pattern.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => name == pattern,
        })
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn caches_and_registries_pass_without_credentials() {
        let policy = Policy::parse("pass_env = ['UV_INDEX']", Path::new("own"), &[]).unwrap();
        for (name, value, expected) in [
            ("npm_config_cache", "/a", Some("/a")),
            ("GOMODCACHE", "/a", Some("/a")),
            ("PIP_INDEX_URL", "http://u:p@a", Some("http://a")),
            ("UV_INDEX", "http://u:p@a", Some("http://u:p@a")),
            ("CARGO_REGISTRIES_A_INDEX", "http://a", Some("http://a")),
            ("CARGO_REGISTRIES_A_TOKEN", "t", None),
            ("npm_config__authToken", "t", None),
            ("MAVEN_OPTS", "-Xmx1g", Some("-Xmx1g")),
            ("MAVEN_OPTS", "-Dhttp.proxyPassword=p", None),
        ] {
            let mut value = OsString::from(value);
            let is_admitted = policy.admit_variable(name, &mut value);
            let passed = value.to_str().filter(|_| is_admitted);
            assert_eq!(passed, expected, "{name}");
        }
    }
}
