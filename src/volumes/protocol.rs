//! Docker's volume plugin protocol: a JSON object is posted to `/VolumeDriver.VERB`, and another one comes back, with
//! any failure in its `Err`.

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::driver::{Description, Driver};
use super::name::VolumeName;
use crate::config::volume::VolumeOptions;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::Escaped;

const MEDIA_TYPE: &str = "application/vnd.docker.plugins.v1+json";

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

pub fn answer(endpoint: &str, body: &[u8], driver: &mut Driver) -> Response<String> {
    match dispatch(endpoint, body, driver) {
        Ok(Some(body)) => response(StatusCode::OK, &body),
        Ok(None) => response(StatusCode::NOT_FOUND, &json!({ "Err": "no such endpoint" })),
        Err(failure) => refusal(endpoint, &failure),
    }
}

/// Podman reads `Err` only if the status says that the call failed. Docker shows it either way.
pub fn refusal(endpoint: &str, failure: &Failure) -> Response<String> {
    let message = failure.message.replace("\n  ", "; ");
    // Engines ask about every name that they do not know.
    if endpoint != "/VolumeDriver.Get" {
        tracing::warn!("refused {}: {message}", Escaped(endpoint.as_bytes()));
    }
    response(StatusCode::INTERNAL_SERVER_ERROR, &json!({ "Err": message }))
}

fn response(status: StatusCode, body: &Value) -> Response<String> {
    let mut response = Response::new(body.to_string());
    *response.status_mut() = status;
    let media_type = HeaderValue::from_static(MEDIA_TYPE);
    response.headers_mut().insert(CONTENT_TYPE, media_type);
    response
}

/// `None` for an unknown endpoint.
fn dispatch(endpoint: &str, body: &[u8], driver: &mut Driver) -> Outcome<Option<Value>> {
    // Not every endpoint has a body, so a bad one counts only where it is used.
    let call: Outcome<PluginCall> = serde_json::from_slice(body).or_bad_input("bad request");
    let done = |()| json!({ "Err": "" });
    let answer = match endpoint {
        "/Plugin.Activate" => json!({ "Implements": ["VolumeDriver"] }),
        "/VolumeDriver.Capabilities" => json!({ "Capabilities": { "Scope": "local" } }),
        "/VolumeDriver.List" => json!({ "Volumes": driver.list().map(volume).collect::<Vec<_>>(), "Err": "" }),
        "/VolumeDriver.Get" => json!({ "Volume": volume(driver.describe(&call?.name)?), "Err": "" }),
        "/VolumeDriver.Path" => json!({ "Mountpoint": driver.describe(&call?.name)?.mountpoint, "Err": "" }),
        "/VolumeDriver.Create" => {
            let call = call?;
            driver.create(call.name, call.opts.unwrap_or_default()).map(done)?
        }
        "/VolumeDriver.Remove" => driver.remove(&call?.name).map(done)?,
        "/VolumeDriver.Mount" => {
            let call = call?;
            json!({ "Mountpoint": driver.mount(&call.name, call.id)?, "Err": "" })
        }
        "/VolumeDriver.Unmount" => call.and_then(|call| driver.unmount(&call.name, &call.id)).map(done)?,
        _ => return Ok(None),
    };
    Ok(Some(answer))
}

fn volume(found: Description) -> Value {
    let status = json!({ "root": found.root, "containers": found.containers });
    json!({ "Name": found.name, "Mountpoint": found.mountpoint, "Status": status })
}
