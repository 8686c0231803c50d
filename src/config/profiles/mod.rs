//! The agents that `rootbound agent` knows. Each is a policy file and a command.

use std::ffi::OsString;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Aider,
    /// Your shell, with what the agents get
    Shell,
}

impl Agent {
    pub fn policy(self) -> &'static str {
        match self {
            Self::Claude => include_str!("claude.toml"),
            Self::Codex => include_str!("codex.toml"),
            Self::Gemini => include_str!("gemini.toml"),
            Self::Opencode => include_str!("opencode.toml"),
            Self::Aider => include_str!("aider.toml"),
            Self::Shell => include_str!("shell.toml"),
        }
    }

    pub fn command(self) -> OsString {
        match self {
            Self::Shell => std::env::var_os("SHELL")
                .filter(|shell| !shell.is_empty())
                .unwrap_or("sh".into()),
            _ => format!("{self:?}").to_lowercase().into(),
        }
    }
}
