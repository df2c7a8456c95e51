//! What the operator of many tenants uses.

mod heads;
mod ns_command;
mod tail_all;
mod usage;

use crate::support::*;

fn resident(api: &Api) -> Vec<String> {
    let all = api.read("/ns")["namespaces"].take();
    let resident = all.as_array().unwrap().iter().filter(|it| it["usage"]["isResident"] == true);
    resident.map(|it| it["name"].as_str().unwrap().into()).collect()
}
