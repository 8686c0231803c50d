//! Docker's volume plugin protocol: a JSON object is posted to `/VolumeDriver.VERB`, and another one comes back, with
//! any failure in its `Err`.

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::driver::{Description, Driver};
use super::name::VolumeName;
use crate::config::volume::VolumeOptions;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::Escaped;

pub const MEDIA_TYPE: &str = "application/vnd.docker.plugins.v1+json";

/// The body of a request about one volume.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PluginCall {
    name: VolumeName,
    opts: Option<VolumeOptions>,
    /// Stands for one container's use of the volume.
    #[serde(default, rename = "ID")]
    id: String,
}

pub struct PluginAnswer {
    pub status: StatusCode,
    pub body: Value,
}

impl PluginAnswer {
    /// Podman reads `Err` only if the status says that the call failed. Docker shows it either way.
    pub fn refusal(endpoint: &str, failure: &Failure) -> Self {
        let message = failure.message.replace("\n  ", "; ");
        // Engines ask about every name that they do not know.
        if endpoint != "/VolumeDriver.Get" {
            tracing::warn!("refused {}: {message}", Escaped(endpoint.as_bytes()));
        }
        Self {
            status: StatusCode::INTERNAL_SERVER_ERROR,
            body: json!({ "Err": message }),
        }
    }
}

pub fn answer(endpoint: &str, body: &[u8], driver: &mut Driver) -> PluginAnswer {
    let (status, body) = match dispatch(endpoint, body, driver) {
        Some(Ok(body)) => (StatusCode::OK, body),
        Some(Err(failure)) => return PluginAnswer::refusal(endpoint, &failure),
        None => (StatusCode::NOT_FOUND, json!({ "Err": "no such endpoint" })),
    };
    PluginAnswer { status, body }
}

/// `None` for an unknown endpoint.
fn dispatch(endpoint: &str, body: &[u8], driver: &mut Driver) -> Option<Outcome<Value>> {
    let call = || -> Result<PluginCall, Failure> { serde_json::from_slice(body).or_bad_input("bad request") };
    let done = |()| json!({ "Err": "" });
    Some(match endpoint {
        "/Plugin.Activate" => Ok(json!({ "Implements": ["VolumeDriver"] })),
        "/VolumeDriver.Capabilities" => Ok(json!({ "Capabilities": { "Scope": "local" } })),
        "/VolumeDriver.List" => Ok(json!({ "Volumes": driver.list().map(volume).collect::<Vec<_>>(), "Err": "" })),
        "/VolumeDriver.Get" => {
            call().and_then(|call| Ok(json!({ "Volume": volume(driver.describe(&call.name)?), "Err": "" })))
        }
        "/VolumeDriver.Path" => {
            call().and_then(|call| Ok(json!({ "Mountpoint": driver.describe(&call.name)?.mountpoint, "Err": "" })))
        }
        "/VolumeDriver.Create" => call()
            .and_then(|call| driver.create(call.name, call.opts.unwrap_or_default()))
            .map(done),
        "/VolumeDriver.Remove" => call().and_then(|call| driver.remove(&call.name)).map(done),
        "/VolumeDriver.Mount" => {
            call().and_then(|call| Ok(json!({ "Mountpoint": driver.mount(&call.name, call.id)?, "Err": "" })))
        }
        "/VolumeDriver.Unmount" => call().and_then(|call| driver.unmount(&call.name, &call.id)).map(done),
        _ => return None,
    })
}

fn volume(found: Description) -> Value {
    let status = json!({ "root": found.root, "containers": found.containers });
    json!({ "Name": found.name, "Mountpoint": found.mountpoint, "Status": status })
}
