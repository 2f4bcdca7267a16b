//! The OTLP exporters, configured by OpenTelemetry's own environment variables.
//!
//! They run in their own threads, behind bounded queues. If the collector is down, spans are lost but no turn waits.

use std::time::Duration;

use bytes::Bytes;
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig};

const TIMEOUT: Duration = Duration::from_secs(10);

/// Where telemetry is pushed. By default, nowhere.
#[derive(Default)]
pub struct Exporters {
    pub(super) spans: Option<SpanExporter>,
    pub(super) metrics: Option<MetricExporter>,
}

/// An `OTEL_` variable that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{variable}: {cause}")]
pub struct ExportError {
    variable: String,
    cause: String,
}

impl Exporters {
    /// Makes an exporter for each signal that has an endpoint. This needs a Tokio runtime, and makes no connection.
    pub fn from_environment() -> Result<Self, ExportError> {
        macro_rules! exporter {
            ($exporter:ty, $signal:literal) => {
                match transport($signal)? {
                    None => Ok(None),
                    Some(Transport::Grpc) => {
                        <$exporter>::builder().with_tonic().with_protocol(Protocol::Grpc).build().map(Some)
                    }
                    Some(Transport::Http(client)) => <$exporter>::builder()
                        .with_http()
                        .with_protocol(Protocol::HttpBinary)
                        .with_http_client(client)
                        .build()
                        .map(Some),
                }
                .map_err(|error| ExportError { variable: "OTEL_EXPORTER_OTLP_*".into(), cause: error.to_string() })?
            };
        }
        Ok(Self { spans: exporter!(SpanExporter, "TRACES"), metrics: exporter!(MetricExporter, "METRICS") })
    }
}

enum Transport {
    Grpc,
    Http(Client),
}

fn variable(name: String) -> Option<(String, String)> {
    let value = std::env::var(&name).ok()?.trim().to_lowercase();
    (!value.is_empty()).then_some((name, value))
}

fn transport(signal: &str) -> Result<Option<Transport>, ExportError> {
    let setting = |key: &str| {
        variable(format!("OTEL_EXPORTER_OTLP_{signal}_{key}")).or_else(|| variable(format!("OTEL_EXPORTER_OTLP_{key}")))
    };
    let is = |name: String, wanted: &str| variable(name).is_some_and(|(_, value)| value == wanted);
    let is_off = is("OTEL_SDK_DISABLED".into(), "true") || is(format!("OTEL_{signal}_EXPORTER"), "none");
    let Some((endpoint_variable, endpoint)) = setting("ENDPOINT").filter(|_| !is_off) else { return Ok(None) };
    let invalid = |cause: &str| ExportError { variable: endpoint_variable.clone(), cause: cause.to_owned() };
    let url = reqwest::Url::parse(&endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let is_plain = url.ok_or_else(|| invalid("must be an http or https URL"))?.scheme() == "http";
    match setting("PROTOCOL").unwrap_or_default() {
        (_, name) if name == "grpc" && is_plain => Ok(Some(Transport::Grpc)),
        (_, name) if name == "grpc" => Err(invalid("gRPC is exported without TLS: use http/protobuf for https")),
        (_, name) if name.is_empty() || name == "http/protobuf" => {
            let http = crate::llm::http_client(is_plain).timeout(TIMEOUT).build();
            let http = http.map_err(|error| invalid(&format!("no HTTP client could be made: {error:?}")))?;
            Ok(Some(Transport::Http(Client { http, runtime: tokio::runtime::Handle::current() })))
        }
        (variable, _) => Err(ExportError { variable, cause: "must be http/protobuf or grpc".into() }),
    }
}

/// The exporters' threads have no runtime, so their requests run on the server's.
#[derive(Debug)]
struct Client {
    http: reqwest::Client,
    runtime: tokio::runtime::Handle,
}

#[tonic::async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError> {
        let (http, request) = (self.http.clone(), request.try_into()?);
        let exchange = async move {
            let response = http.execute(request).await.map_err(reqwest::Error::without_url)?;
            // The body is not read, since only the status and the headers decide whether to retry.
            Ok(http::Response::from(response).map(|_| Bytes::new()))
        };
        self.runtime.spawn(exchange).await?
    }
}
