//! Metrics, traces and the log. Only the log is global, so several services can share a process.

mod export;
mod logs;
mod metrics;
pub mod notes;
mod spans;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub use export::{ExportError, Exporters};
use futures_util::future::Either;
pub use logs::LogFormat;
pub(crate) use logs::may_log_failure;
pub use metrics::{Series, TurnResult};
use opentelemetry::metrics::{Counter, Gauge, Meter, MeterProvider};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{FutureExt, SpanKind, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use parking_lot::RwLock;
use prometheus::proto::MetricFamily;
use serde::Deserialize;
pub use spans::{Reporter, under};

use crate::llm::{self, Api, Attempt, BreakerState, Class, Failure};

/// How long the last spans and metrics may hold up a shutdown.
const FLUSH: Duration = Duration::from_secs(2);

/// The `error.type` of a prompt that the provider found too long.
const OVERFLOW: &str = "context_overflow";

/// How many of a number's last digits are the same in its national and its international form.
const PHONE_DIGITS: usize = 8;

/// The `[telemetry]` table. Where to export is set by the `OTEL_` environment variables.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Whether a turn's span carries its messages.
    pub export_content: bool,
    /// How log lines are written.
    pub log_format: LogFormat,
}

/// Why a model is called.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Purpose {
    /// To answer the caller.
    Answer,
    /// For one of the light model's jobs.
    Job,
}

/// A request to a model, which may take several tries.
pub struct ModelCall {
    /// Why it is made.
    pub purpose: Purpose,
    /// The size of its prompt, for a provider that reports none.
    pub prompt_tokens: Option<u32>,
    /// The span that it belongs to.
    pub parent: Context,
}

/// One service's telemetry.
pub struct Telemetry {
    registry: prometheus::Registry,
    meters: SdkMeterProvider,
    meter: Meter,
    traces: Option<(SdkTracerProvider, SdkTracer)>,
    /// By tenant, then by agent.
    series: RwLock<HashMap<String, HashMap<String, Arc<Series>>>>,
    erasures: Counter<u64>,
    swept_at: Gauge<i64>,
}

impl Telemetry {
    /// Metrics are always recorded, so that they can be scraped. Spans are made only if they have an exporter.
    pub fn new(exporters: Exporters, gateway: Arc<llm::Gateway>) -> Self {
        let mut resource = Resource::builder().with_attributes([
            KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
            KeyValue::new("service.instance.id", uuid::Uuid::new_v4().to_string()),
        ]);
        if std::env::var_os("OTEL_SERVICE_NAME").is_none() {
            resource = resource.with_service_name("callmem");
        }
        let resource = resource.build();
        let registry = prometheus::Registry::new();
        let scraped = opentelemetry_prometheus::exporter().with_registry(registry.clone()).scope_info_enabled(false);
        // Building fails only if the registry already has a collector, and this one is new.
        let meters = scraped.build().into_iter().fold(SdkMeterProvider::builder(), |all, one| all.with_reader(one));
        let meters = exporters.metrics.into_iter().fold(meters, |all, one| all.with_periodic_exporter(one));
        let meters = meters.with_resource(resource.clone()).build();
        let meter = meters.meter("callmem");
        let traces = exporters.spans.map(|exporter| {
            let provider = SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build();
            let tracer = provider.tracer("callmem");
            (provider, tracer)
        });
        let swept_at = meter.i64_gauge("callmem.sweep.last_success_timestamp").with_unit("s");
        let telemetry = Self {
            erasures: meter.u64_counter("callmem.erasures").with_description("Callers erased on request").build(),
            swept_at: swept_at.with_description("When the last whole sweep ended, or else the start-up").build(),
            series: RwLock::default(),
            registry,
            meters,
            meter,
            traces,
        };
        telemetry.swept();
        telemetry.watch_breakers(gateway);
        telemetry
    }

    /// The trace that a request's `traceparent` names. `None` if nothing is traced.
    pub fn remote_parent(&self, headers: &http::HeaderMap) -> Option<Context> {
        let headers = opentelemetry_http::HeaderExtractor(headers);
        self.traces.as_ref().map(|_| TraceContextPropagator::new().extract_with_context(&Context::new(), &headers))
    }

    /// Starts a turn's span in the current trace. `None` if nothing is traced.
    pub fn start_turn(&self) -> Option<Context> {
        let (_, tracer) = self.traces.as_ref()?;
        let kind = [KeyValue::new("langsmith.span.kind", "chain")];
        let span = tracer.span_builder("turn").with_kind(SpanKind::Server).with_attributes(kind).start(tracer);
        Some(Context::current_with_span(span))
    }

    /// The metrics of a tenant's calls with an agent. Both names must come from the configuration.
    pub fn series(&self, tenant: &str, agent: &str) -> Arc<Series> {
        if let Some(series) = self.series.read().get(tenant).and_then(|agents| agents.get(agent)) {
            return series.clone();
        }
        self.erased(tenant, 0);
        let mut all = self.series.write();
        let series = all.entry(tenant.to_owned()).or_default().entry(agent.to_owned());
        series.or_insert_with(|| Arc::new(Series::new(&self.meter, tenant, agent))).clone()
    }

    /// Makes the reporter for a call or, without a `call_id`, for a request that belongs to no call.
    pub fn reporter(&self, tenant: &str, agent: &str, call_id: Option<Arc<str>>) -> Reporter {
        Reporter::new(self.series(tenant, agent), call_id, self.traces.as_ref().map(|(_, tracer)| tracer.clone()))
    }

    /// Counts erasures.
    pub fn erased(&self, tenant: &str, count: u64) {
        self.erasures.add(count, &[KeyValue::new("tenant", tenant.to_owned())]);
    }

    /// Records that a sweep has succeeded.
    pub fn swept(&self) {
        self.swept_at.record(jiff::Timestamp::now().as_second(), &[]);
    }

    /// Reports the breakers whenever metrics are read.
    fn watch_breakers(&self, gateway: Arc<llm::Gateway>) {
        let gauge = self.meter.u64_observable_gauge("callmem.breaker.state");
        let gauge = gauge.with_description("A provider's circuit breaker: 0 closed, 1 half open, 2 open");
        let report = gauge.with_callback(move |gauge| {
            for (provider, state) in gateway.breakers() {
                let level = match state {
                    BreakerState::Closed => 0,
                    BreakerState::HalfOpen => 1,
                    BreakerState::Open => 2,
                };
                gauge.observe(level, &[KeyValue::new("provider", provider.to_owned())]);
            }
        });
        report.build();
    }

    /// The metrics that a tenant may see: its own, and those of the process.
    pub fn gather(&self, tenant: &str) -> Vec<MetricFamily> {
        let is_foreign =
            |name: &str, value: &str| name == "otel_metric_overflow" || (name == "tenant" && value != tenant);
        let mut families = self.registry.gather();
        for family in &mut families {
            family.mut_metric().retain(|metric| !metric.get_label().iter().any(|l| is_foreign(l.name(), l.value())));
        }
        families.retain(|family| !family.get_metric().is_empty());
        families
    }

    /// Exports the remaining spans and metrics, and gives up if the collector is slow.
    pub async fn flush(&self) {
        let (meters, traces) = (self.meters.clone(), self.traces.clone());
        let (done, flushed) = tokio::sync::oneshot::channel();
        // This uses a plain thread, because the runtime would wait for a blocking task before shutting down.
        std::thread::spawn(move || {
            traces.inspect(|(provider, _)| drop(provider.force_flush()));
            done.send(meters.force_flush()).ok();
        });
        tokio::time::timeout(FLUSH, flushed).await.ok();
    }
}

/// Makes `trace`, if there is one, the parent of the spans that `work` starts.
pub fn within<F: Future>(trace: Option<Context>, work: F) -> impl Future<Output = F::Output> {
    match trace {
        Some(trace) => Either::Left(work.with_context(trace)),
        None => Either::Right(work),
    }
}

/// The form of a call's id that is safe to log and to export.
///
/// Some platforms build the id from the caller's number. Its digits are then masked, and the call's start time is added
/// to keep it unique.
pub fn public_id(call_id: &Arc<str>, phone: Option<&str>, started_at: jiff::Timestamp) -> Arc<str> {
    let digits: String = call_id.chars().filter(char::is_ascii_digit).collect();
    match phone.and_then(|phone| phone.get(phone.len().checked_sub(PHONE_DIGITS)?..)) {
        Some(ending) if digits.contains(ending) => {
            format!("{}@{}", call_id.replace(|c: char| c.is_ascii_digit(), "#"), started_at.as_microsecond()).into()
        }
        _ => call_id.clone(),
    }
}

fn provider_name(api: Api) -> &'static str {
    match api {
        Api::Openai => "openai",
        Api::Anthropic => "anthropic",
        Api::Mistral => "mistral_ai",
        Api::Gemini => "gcp.gemini",
    }
}

fn error_type(attempt: &Attempt) -> Option<&'static str> {
    match &attempt.outcome {
        llm::AttemptResult::Failed(Failure::Upstream(upstream)) if upstream.class == Class::Overflow => Some(OVERFLOW),
        llm::AttemptResult::Failed(failure) => Some(failure.into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_id_loses_its_digits_only_if_they_are_the_callers_number() {
        let public = |id: &str| super::public_id(&id.into(), Some("+33639981234"), jiff::Timestamp::UNIX_EPOCH);
        assert_eq!(&*public("room_+33639981234_x"), "room_+###########_x@0");
        assert_eq!(&*public("06 39 98 12 34"), "## ## ## ## ##@0");
        assert_eq!(&*public("CA1234567890"), "CA1234567890");
    }
}
