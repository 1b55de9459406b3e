//! The variables that the programs which Longarm starts inherit.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::policy::{Environment, Policy};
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
    NUMBER_OF_PROCESSORS PSMODULEPATH POWERSHELL_TELEMETRY_OPTOUT DOTNET_CLI_TELEMETRY_OPTOUT";

impl Policy {
    /// The variables that this policy lets a command inherit.
    pub fn child_environment(&self) -> BTreeMap<OsString, OsString> {
        let mut environment = owner_environment();
        if self.environment == Environment::Minimal {
            environment.retain(|name, _| self.passes_variable(&name.to_string_lossy()));
        }
        environment
    }

    fn passes_variable(&self, name: &str) -> bool {
        let name = name.to_ascii_uppercase();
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
