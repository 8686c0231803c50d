//! The options of a sandbox's network.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::net::{HostRule, NetworkMode, PROXY_PORT, Port, Publication};
use crate::sys::failure::{Failure, Outcome};

#[derive(Clone, Debug, clap::Args)]
pub struct NetworkOptions {
    /// What the command can reach [default: listed with a list, otherwise host for run and public for agent]
    #[arg(long, value_name = "MODE", ignore_case = true, help_heading = "Network")]
    pub network: Option<NetworkMode>,

    /// The same as --network none
    #[arg(long, help_heading = "Network")]
    pub no_network: bool,

    /// Allow a name, *.DOMAIN, an address or a range, by default on ports 80, 443 and 22 (repeatable)
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Network")]
    pub allow_host: Vec<HostRule>,

    /// Let the command reach this port of the host's loopback (repeatable)
    #[arg(long, value_name = "PORT", help_heading = "Network")]
    pub host_port: Vec<Port>,

    /// Show a server in the sandbox on the host's loopback (repeatable)
    #[arg(long, value_name = "[HOST_PORT:]PORT", help_heading = "Network")]
    pub publish: Vec<Publication>,

    /// Pass a Unix socket, such as "$SSH_AUTH_SOCK" (repeatable)
    #[arg(long, value_name = "PATH", help_heading = "Network")]
    #[arg(value_parser = OsStringValueParser::new().try_map(SocketName::parse))]
    pub socket: Vec<SocketName>,

    /// For a profile: the network if neither --network nor --allow-host is given
    #[arg(long, value_name = "MODE", help_heading = "Network", hide_short_help = true)]
    #[arg(ignore_case = true)]
    pub default_network: Option<NetworkMode>,

    /// For a profile: like --allow-host, but it does not choose the network (repeatable)
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Network", hide_short_help = true)]
    pub model_host: Vec<HostRule>,

    /// For a profile: also allow the URL in this variable of the command's (repeatable)
    #[arg(long, value_name = "NAME", help_heading = "Network", hide_short_help = true)]
    pub model_url_env: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum SocketName {
    Path(PathBuf),
    /// Written as `$NAME`, for a policy file. An agent's socket has another path at each login.
    InVariable(OsString),
}

impl SocketName {
    fn parse(text: OsString) -> Result<Self, &'static str> {
        match text.as_bytes() {
            [] => Err("expected the path of a socket; is its variable set?"),
            [b'$', name @ ..] => Ok(Self::InVariable(OsStr::from_bytes(name).into())),
            _ => Ok(Self::Path(text.into())),
        }
    }
}

impl NetworkOptions {
    pub fn mode(&self) -> NetworkMode {
        let has_ports = !self.host_port.is_empty() || !self.publish.is_empty();
        match (self.network, self.default_network) {
            _ if self.no_network => NetworkMode::None,
            (Some(mode), _) => mode,
            _ if !self.allow_host.is_empty() => NetworkMode::Listed,
            (None, Some(mode)) => mode,
            (None, None) if has_ports => NetworkMode::Listed,
            (None, None) => NetworkMode::Host,
        }
    }

    pub fn rules(&self) -> Vec<HostRule> {
        let hosts = self.allow_host.iter().chain(&self.model_host).cloned();
        hosts.chain(self.host_port.iter().map(|&port| port.into())).collect()
    }

    /// Says what is without effect. That is no error, since the command line may override a policy file's network.
    pub fn warning(&self) -> Option<&'static str> {
        let has_list = !self.allow_host.is_empty() || !self.host_port.is_empty() || !self.publish.is_empty();
        match self.mode() {
            NetworkMode::Host if has_list => {
                Some("warning: with --network host, the list of hosts and ports limits nothing")
            }
            NetworkMode::None if has_list || self.network.is_some_and(|mode| mode != NetworkMode::None) => {
                Some("the network is off, so the other options for it do nothing")
            }
            _ => None,
        }
    }

    pub(super) fn check(&self) -> Outcome {
        if self.host_port.contains(&Port(PROXY_PORT)) {
            let failure = Failure::bad_input(format!("--host-port {PROXY_PORT} is the port of the sandbox's proxy"));
            return Err(failure.remedy("move the service to another"));
        }
        let Some(both) = self.publish.iter().find(|it| self.host_port.contains(&Port(it.inside))) else {
            return Ok(());
        };
        let failure = Failure::bad_input(format!(
            "port {} is given to both --host-port and --publish",
            both.inside
        ));
        Err(failure.remedy("use --host-port for a server on the host, and --publish for one in the sandbox"))
    }
}
