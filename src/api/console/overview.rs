//! The overview's data: this replica's metrics, as a scrape would give them to the tenant.

use axum::Json;
use axum::extract::{Extension, State};
use prometheus::proto::{Metric, MetricType};
use serde_json::{Value, json};

use crate::api::Api;
use crate::api::auth::Grant;

pub async fn serve(State(api): State<Api>, Extension(grant): Extension<Grant>) -> Json<Value> {
    let store_is_up = api.service.store_is_up().await;
    let families = api.service.telemetry().gather(&grant.tenant.name);
    let metrics = families.iter().filter_map(|family| {
        let sample = match family.get_field_type() {
            MetricType::COUNTER => counter,
            MetricType::HISTOGRAM => histogram,
            _ => return None,
        };
        Some((family.name(), family.get_metric().iter().map(sample).collect::<Value>()))
    });
    Json(json!({ "tenant": grant.tenant.name, "store_is_up": store_is_up, "metrics": metrics.collect::<Value>() }))
}

fn labels(metric: &Metric) -> Value {
    metric.get_label().iter().map(|label| (label.name(), label.value())).collect()
}

fn counter(metric: &Metric) -> Value {
    json!({ "labels": labels(metric), "sum": metric.get_counter().get_value() })
}

fn histogram(metric: &Metric) -> Value {
    let histogram = metric.get_histogram();
    let buckets = histogram.get_bucket().iter().map(|bucket| (bucket.upper_bound(), bucket.cumulative_count()));
    json!({
        "labels": labels(metric),
        "sum": histogram.get_sample_sum(),
        "count": histogram.get_sample_count(),
        "buckets": buckets.collect::<Vec<_>>(),
    })
}
