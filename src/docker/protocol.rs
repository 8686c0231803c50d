//! Docker's volume plugin protocol: a JSON object is posted to `/VolumeDriver.VERB`, and another one comes back, with
//! any failure in its `Err`.

use std::io::Read;

use serde::Deserialize;
use serde_json::{Value, json};
use tiny_http::{Header, Request, Response};

use super::driver::{Description, Driver};
use super::name::VolumeName;
use crate::config::volume::VolumeOptions;
use crate::failure::{Context, Failure, Outcome};
use crate::path::Escaped;

const MAX_BODY: u64 = 1 << 20;
const CONTENT_TYPE: &str = "application/vnd.docker.plugins.v1+json";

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

pub fn answer(mut request: Request, driver: &mut Driver) {
    let endpoint = request.url().to_owned();
    let (status, body) = match dispatch(&endpoint, request.as_reader().take(MAX_BODY), driver) {
        Some(Ok(body)) => (200, body),
        Some(Err(failure)) => {
            let message = failure.message.replace("\n  ", "; ");
            // Docker asks every driver about every name that it does not know.
            if endpoint != "/VolumeDriver.Get" {
                tracing::warn!("refused {}: {message}", Escaped(endpoint.as_bytes()));
            }
            (200, json!({ "Err": message }))
        }
        None => (404, json!({ "Err": "no such endpoint" })),
    };
    let mut response = Response::from_data(body.to_string()).with_status_code(status);
    Header::from_bytes("Content-Type", CONTENT_TYPE)
        .into_iter()
        .for_each(|header| response.add_header(header));
    if let Err(error) = request.respond(response) {
        tracing::warn!("cannot answer {}: {error}", Escaped(endpoint.as_bytes()));
    }
}

/// `None` for an unknown endpoint.
fn dispatch(endpoint: &str, body: impl Read, driver: &mut Driver) -> Option<Outcome<Value>> {
    let call = || -> Result<PluginCall, Failure> { serde_json::from_reader(body).or_bad_input("bad request") };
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
