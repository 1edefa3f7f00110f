//! `wrap`: stands in for one server towards any client, and starts it when it is first needed.

mod relay;

use std::sync::Arc;

use relay::Relay;

use super::connection::{self, Client};
use crate::base::env::Env;
use crate::upstream::cache::Cache;
use crate::upstream::{Gateway, LazyServer, ServerSpec};

/// `lite` holds the tools that stay visible, if the rest are to be hidden.
pub async fn wrap(env: Arc<Env>, spec: ServerSpec, lite: Option<Vec<String>>) {
    let gateway = Gateway::new(Arc::clone(&env), Arc::new(Cache::new(&env)));
    let client = Client::new(gateway.backlog.clone());
    let hearer = client.clone();
    let pass_on =
        Box::new(move |server: &_, session, message| hearer.relay(server, session, message));
    let server = LazyServer::new(Arc::clone(&gateway), spec, Some(pass_on));
    connection::run(&client, Arc::new(Relay::new(server, lite))).await;
    gateway.shut_down().await;
}
