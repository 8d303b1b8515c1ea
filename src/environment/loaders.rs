//! The variables that make a process load or run other code.
//!
//! Whoever can write to a backend can write its environments, and must not thereby get to run code
//! on the machine that opens them.

/// By what reads them. A `*` at the end stands for any text. Case does not count.
const LOADERS: [&str; 11] = [
    // Where programs, libraries and start-up files are found.
    "PATH HOME XDG_CONFIG_* XDG_DATA_* XDG_CACHE_HOME LD_* DYLD_* GCONV_PATH GLIBC_TUNABLES \
     OPENSSL_CONF* OPENSSL_ENGINES OPENSSL_MODULES",
    // Shells, and the commands that tools hand over to.
    "SHELL BASH_* BASHOPTS SHELLOPTS ZDOTDIR CDPATH IFS PS0 PS1 PS2 PS4 PROMPT_COMMAND EDITOR \
     VISUAL PAGER MANPAGER AWS_PAGER BROWSER LESSOPEN LESSCLOSE SSH_ASKPASS SUDO_ASKPASS",
    "GIT_SSH* GIT_CONFIG* GIT_ASKPASS GIT_EXEC_PATH GIT_PROXY_COMMAND GIT_EXTERNAL_DIFF GIT_DIR \
     GIT_PAGER GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_TEMPLATE_DIR GIT_ALLOW_PROTOCOL",
    "PYTHON* PIP_* UV_* POETRY_* PYENV_* VIRTUAL_ENV CONDA_PREFIX MYPYPATH CLOUDSDK_PYTHON*",
    "NODE_OPTIONS NODE_PATH NODE_REPL_EXTERNAL_MODULE NODE_COMPILE_CACHE TS_NODE_* NPM_CONFIG_* \
     YARN_* PNPM_* BUN_* COREPACK_*",
    "JAVA_TOOL_OPTIONS _JAVA_OPTIONS JDK_JAVA* JAVA_OPTS JAVA_HOME JAVACMD IBM_JAVA_OPTIONS \
     OPENJ9_JAVA_OPTIONS CLASSPATH MAVEN_* MVNW_* M2_HOME GRADLE_*",
    "GOFLAGS GOROOT GOPATH GOENV GOWORK GOTOOLCHAIN GOPROXY GOSUMDB GONOSUMDB GOINSECURE GOVCS \
     GOAUTH GOMODCACHE GOCACHE* CGO_* CC CXX AR GCCGO PKG_CONFIG*",
    "DOTNET_* CORECLR_* COMPLUS_* MSBUILD* NUGET_*",
    "PERL5* PERLLIB RUBYOPT RUBYLIB GEM_HOME GEM_PATH BUNDLE_GEMFILE PHPRC PHP_INI_SCAN_DIR",
    // Which interpreter and plugins plumb itself takes.
    "PULUMI_HOME PULUMI_PYTHON_CMD PULUMI_NODEJS_* PULUMI_DEBUG_PROVIDERS PULUMI_DEBUG_LANGUAGES \
     PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES PULUMI_DYNAMIC_TF_PLUGIN_CACHE_DIR PLUMB_TERRAFORM_*",
    "TF_PLUGIN_CACHE_DIR TF_CLI_CONFIG_FILE TF_REATTACH_PROVIDERS HELM_PLUGINS \
     GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES",
];

/// Common settings that a `*` above takes in, and that load nothing.
const HARMLESS: &str = "PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONUTF8 \
                        CGO_ENABLED DOTNET_ENVIRONMENT DOTNET_CLI_TELEMETRY_OPTOUT DOTNET_NOLOGO";
/// The same for credentials, such as `UV_PUBLISH_TOKEN` or LaunchDarkly's `LD_API_KEY`.
const CREDENTIALS: [&str; 4] = ["_TOKEN", "_KEY", "_USERNAME", "_PASSWORD"];

pub(super) fn loads_code(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let fits = |pattern: &str| match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == pattern,
    };
    let is_harmless =
        HARMLESS.split_whitespace().any(fits) || CREDENTIALS.iter().any(|it| name.ends_with(it));
    !is_harmless && LOADERS.iter().flat_map(|list| list.split_whitespace()).any(fits)
}

/// `ENV` is mostly the name of a stage, but an interactive `sh` expands it and runs that file.
pub(super) fn names_shell_script(name: &str, value: &str) -> bool {
    name == "ENV" && value.contains(['/', '$', '`', '.'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loaders_are_told_from_settings_and_credentials() {
        for name in ["PATH", "LD_AUDIT", "PYTHONSTARTUP", "npm_config_script_shell", "GOFLAGS"] {
            assert!(loads_code(name), "{name}");
        }
        for name in ["AWS_REGION", "NODE_ENV", "PYTHONUNBUFFERED", "LD_API_KEY", "GOOGLE_PROJECT"] {
            assert!(!loads_code(name), "{name}");
        }
        assert!(names_shell_script("ENV", "$(id)") && !names_shell_script("ENV", "prod"));
    }
}
