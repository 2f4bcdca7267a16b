//! Binds the port and routes each request to gRPC or to HTTP.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::routing::get;
use http::StatusCode;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::codec::CompressionEncoding;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use super::auth::{self, Gate};
use super::bounds::{self, Bounds, Listener};
use super::drain::Drain;
use super::error::ServerError;
use super::{Api, Reloader, json, panics};
use crate::proto;
use crate::proto::call_service_server::{self, CallServiceServer};
use crate::proto::privacy_service_server::{self, PrivacyServiceServer};
use crate::proto::profile_service_server::{self, ProfileServiceServer};
use crate::service::Service;

/// A server that has bound its port, and is not serving yet.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    service: Service,
    gate: Gate,
    tls: super::tls::SharedAcceptor,
}

impl Server {
    /// Binds the address in the service's configuration.
    pub async fn bind(service: Service) -> Result<Self, ServerError> {
        let wanted = service.config().server.listen;
        let tls = std::sync::Arc::new(super::tls::acceptor(&service.config().server)?.into());
        let gate = Gate::new(&service).await?;
        let failed = |error| ServerError::Listen(wanted, error);
        let listener = TcpListener::bind(wanted).await.map_err(failed)?;
        Ok(Self { address: listener.local_addr().map_err(failed)?, listener, service, gate, tls })
    }

    /// The address, with the port that the system chose if it was 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A handle that reloads this server's configuration while it runs.
    pub fn reloader(&self) -> Reloader {
        Reloader { service: self.service.clone(), tls: self.tls.clone() }
    }

    /// Serves until `stop` is cancelled, then lets requests finish and writes what is not yet durable.
    pub async fn run(self, stop: CancellationToken) -> Result<(), ServerError> {
        let drain = Drain { leaving: stop.clone(), ..Drain::default() };
        let api = Api { service: self.service.clone(), drain: drain.clone() };
        let (health, grpc) = grpc_routes(&api).await?;
        let http = http_routes(api);
        let (service, limits) = (self.service.clone(), &self.service.config().limits);
        let (gate, bounds) = (self.gate, Bounds::new(limits));
        let dispatch = move |request: Request, in_progress| {
            let is_grpc = auth::is_grpc(request.headers());
            let (gate, router) = (gate.clone(), if is_grpc { grpc.clone() } else { http.clone() });
            let trace = service.telemetry().remote_parent(request.headers());
            bounds.clone().serve(request, in_progress, move |request| {
                panics::contain(is_grpc, crate::telemetry::within(trace, gate.serve(request, router)))
            })
        };
        let listener = Listener::new(self.listener, limits);
        let serving = bounds::serve(listener, self.tls, limits, drain.closing.clone(), dispatch);
        let drained = async {
            stop.cancelled().await;
            report(&health, ServingStatus::NotServing).await;
            drain.run(Duration::from_millis(self.service.config().limits.drain_delay_ms)).await;
        };
        let finished = async {
            serving.await;
            drain.sockets.close();
            drain.sockets.wait().await;
        };
        tokio::select! {
            () = finished => {}
            () = drained => {}
        }
        self.service.stop().await;
        Ok(())
    }
}

async fn grpc_routes(api: &Api) -> Result<(HealthReporter, Router), ServerError> {
    let (health, health_service) = tonic_health::server::health_reporter();
    report(&health, ServingStatus::Serving).await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let bytes_max = api.service.config().limits.request_bytes;
    // The size limit also applies to a message once it is decompressed.
    macro_rules! serve {
        ($server:ident) => {
            $server::new(api.clone()).max_decoding_message_size(bytes_max).accept_compressed(CompressionEncoding::Gzip)
        };
    }
    let routes = Routes::new(health_service)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .add_service(serve!(CallServiceServer))
        .add_service(serve!(ProfileServiceServer))
        .add_service(serve!(PrivacyServiceServer));
    Ok((health, routes.prepare().into_axum_router()))
}

async fn report(health: &HealthReporter, status: ServingStatus) {
    let names = [
        "",
        call_service_server::SERVICE_NAME,
        profile_service_server::SERVICE_NAME,
        privacy_service_server::SERVICE_NAME,
    ];
    for name in names {
        health.set_service_status(name, status).await;
    }
}

fn http_routes(api: Api) -> Router {
    let unknown =
        || async { json::error(&Status::not_found("there is no such route; Converse is served on gRPC only")) };
    json::routes()
        .merge(super::compat::routes())
        .merge(super::platforms::routes())
        .merge(super::console::routes())
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .fallback(unknown)
        .with_state(api)
}

/// A replica that cannot reach the store is still ready. It can answer turns, and every replica uses the same store.
async fn ready(State(api): State<Api>) -> (StatusCode, &'static str) {
    if api.drain.leaving.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else if api.service.store_is_up().await {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::OK, "ready, but the store does not answer\n")
    }
}
