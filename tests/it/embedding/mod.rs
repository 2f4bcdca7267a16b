//! Where an embedding model comes from: a folder, or a stand-in for the hub.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Redirect};
use callmem::embedding::Embeddings;
use callmem::store::Location;
use http::StatusCode;
use serde_json::json;

use crate::support::embeddings::{self, Layout, safetensors};
use crate::support::server::{ServerProcess, callmem};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Each request's method and path, and whether it had the token.
type Requests = Arc<Mutex<Vec<(String, bool)>>>;

async fn serve(
    requests: &Requests,
    answer: impl Fn(&str) -> axum::response::Response + Clone + Send + Sync + 'static,
) -> String {
    let requests = requests.clone();
    let router = Router::new().fallback(async move |request: Request| {
        let has_token = request.headers().get("authorization").is_some_and(|token| token == "Bearer hf_test");
        requests.lock().unwrap().push((format!("{} {}", request.method(), request.uri().path()), has_token));
        answer(request.uri().path())
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

/// A hub with the model `acme/tiny`. As on the real one, another host serves the weights.
async fn hub(requests: &Requests) -> String {
    let weights = serve(requests, |_| embeddings::weights(Layout::Mapped).into_response()).await;
    serve(requests, move |path| {
        let file = ["main", COMMIT].into_iter().find_map(|at| path.strip_prefix(&format!("/acme/tiny/resolve/{at}/")));
        match file {
            Some("tokenizer.json") => ([("x-repo-commit", COMMIT)], embeddings::tokenizer()).into_response(),
            Some("model.safetensors") => Redirect::temporary(&format!("{weights}/blob")).into_response(),
            _ => StatusCode::NOT_FOUND.into_response(),
        }
    })
    .await
}

/// Replays a call with this model, and returns the warnings.
async fn replay(model: &str, endpoint: &str, home: &Path, variables: &[(&str, &str)]) -> String {
    let mut command = callmem();
    command.env_clear().env("HF_ENDPOINT", endpoint).env("HF_HOME", home).envs(variables.iter().copied());
    command.args(["replay", "examples/water-damage.fr.json", "--embedding-model", model]);
    let output = tokio::process::Command::from(command).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap().lines().filter(|line| line.contains("warning")).collect()
}

#[tokio::test]
async fn a_model_is_downloaded_once_and_the_token_stays_with_the_hub() {
    let (requests, home) = (Requests::default(), tempfile::tempdir().unwrap());
    let endpoint = hub(&requests).await;
    for _ in 0..2 {
        assert_eq!(replay("acme/tiny", &endpoint, home.path(), &[("HF_TOKEN", "hf_test\n")]).await, "");
    }
    let expected = [
        ("HEAD /acme/tiny/resolve/main/tokenizer.json".to_owned(), true),
        (format!("GET /acme/tiny/resolve/{COMMIT}/tokenizer.json"), true),
        (format!("GET /acme/tiny/resolve/{COMMIT}/model.safetensors"), true),
        ("GET /blob".to_owned(), false),
    ];
    assert_eq!(*requests.lock().unwrap(), expected);
    assert!(home.path().join(format!("hub/models--acme--tiny/snapshots/{COMMIT}/model.safetensors")).is_file());
}

#[tokio::test]
async fn a_model_that_cannot_be_had_gives_a_warning_with_its_cause() {
    let (requests, home) = (Requests::default(), tempfile::tempdir().unwrap());
    let endpoint = hub(&requests).await;
    for (model, offline, cause) in [
        ("acme/absent", "0", "404 Not Found"),
        ("acme/tiny", "1", "HF_HUB_OFFLINE is set"),
        ("../models/tiny", "0", "neither a folder nor a name"),
    ] {
        let warning = replay(model, &endpoint, home.path(), &[("HF_HUB_OFFLINE", offline)]).await;
        assert!(warning.contains("recall matches words only") && warning.contains(cause), "{warning}");
    }
    assert_eq!(requests.lock().unwrap().len(), 1);
}

#[tokio::test]
async fn damaged_weights_are_refused_with_their_fault() {
    let whole = embeddings::weights(Layout::TokenMatrix);
    let one_row = ("embeddings", "I8", vec![1, 2], vec![1, 2]);
    for (weights, fault) in [
        (Vec::new(), "is not a safetensors file"),
        (b"version https://git-lfs.github.com/spec/v1".to_vec(), "Git LFS pointer"),
        (whole[..whole.len() - 1].to_vec(), "is cut short"),
        (safetensors(&[("embeddings", "F32", vec![usize::MAX, 4], Vec::new())]), "is cut short"),
        (safetensors(&[("embeddings", "F32", vec![1, 1], f32::NAN.to_le_bytes().into())]), "not a number"),
        (safetensors(&[("embeddings", "BOOL", vec![1, 1], vec![1])]), "unknown type BOOL"),
        (safetensors(&[("classifier", "I8", vec![1, 1], vec![1])]), "holds no token embeddings"),
        (safetensors(&[one_row.clone(), ("mapping", "I8", vec![1], vec![1])]), "a row that does not exist"),
        (safetensors(&[one_row]), "lacks tokens"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        embeddings::write(folder.path(), &weights);
        let error = format!("{:#}", Embeddings::new(folder.path().to_str().unwrap()).load().await.unwrap_err());
        assert!(error.contains("model.safetensors") && error.contains(fault), "{error}");
    }
}

#[tokio::test]
async fn a_server_serves_whether_or_not_its_model_loads_and_says_so_once() {
    for (weights, logged) in
        [(embeddings::weights(Layout::Mapped), "embeddings are loaded"), (Vec::new(), "matches words only")]
    {
        let folder = tempfile::tempdir().unwrap();
        embeddings::write(folder.path(), &weights);
        let config = folder.path().join("callmem.toml");
        std::fs::write(&config, format!("[embeddings]\nmodel = '{}'", folder.path().display())).unwrap();
        let server = ServerProcess::start(
            &Location::Sqlite(folder.path().join("data")),
            &["--config", config.to_str().unwrap()],
        );
        server.rpc("CallService/StartCall", json!({"callId": "c"})).await;
        server.exchange("c", 0, "Bonjour", "Où est mon parapluie ?").await;
        let count = || server.log.lock().unwrap().matches(logged).count();
        for _ in (0..600).take_while(|_| count() == 0) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        assert_eq!(count(), 1, "{}", server.log.lock().unwrap());
    }
}
