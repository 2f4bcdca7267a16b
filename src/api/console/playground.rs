//! The playground. The page sends its whole call each time, and the engine replays it: no store, model or metric is
//! involved, so nothing typed here can reach a profile.

use axum::Json;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Semaphore;
use tonic::Status;

use super::view;
use crate::api::{Api, json};
use crate::call::Strategy;
use crate::config::{self, Agent, Settings};
use crate::llm::Model;
use crate::llm::settings::ModelSettings;
use crate::replay::{self, Recording};

const MESSAGES_MAX: usize = 400;
const BYTES_MAX: usize = 256 << 10;

/// A model-written call in English, about a broken boiler. It has fields and a change of mind.
const ENGLISH_SAMPLE: &str = include_str!("../../../examples/boiler-repair.en.json");

/// A replay takes as long as a whole call's turns, so the process runs one at a time.
static REPLAYS: Semaphore = Semaphore::const_new(1);

#[derive(Deserialize)]
pub struct Choices {
    window: u32,
    strategy: Strategy,
    turn: Option<usize>,
}

#[derive(Deserialize)]
pub struct SampleQuery {
    #[serde(default)]
    locale: String,
}

pub async fn sample(Query(query): Query<SampleQuery>) -> impl IntoResponse {
    let call = if query.locale.starts_with("en") { ENGLISH_SAMPLE } else { replay::SAMPLE_CALL };
    ([(http::header::CONTENT_TYPE, "application/json")], call)
}

pub async fn serve(State(api): State<Api>, Query(choices): Query<Choices>, body: Body) -> Response {
    let replayed = async {
        let body = json::read_body(&api, body).await?;
        let _permit = REPLAYS.acquire().await;
        let result = tokio::task::spawn_blocking(move || replay_body(&body, &choices)).await;
        result.map_err(|_| Status::internal("the call could not be played"))?.map_err(Status::invalid_argument)
    };
    replayed.await.map_or_else(|status| json::error(&status), |view| Json(view).into_response())
}

fn replay_body(body: &[u8], choices: &Choices) -> Result<Value, String> {
    let too_long = || format!("the playground takes up to {MESSAGES_MAX} messages and {BYTES_MAX} bytes");
    if body.len() > BYTES_MAX {
        return Err(too_long());
    }
    let recording = replay::read(&crate::text::decode(body)).pop().ok_or("there is no call")?;
    let recording = recording.map_err(|unreadable| unreadable.cause)?;
    if recording.entries.len() > MESSAGES_MAX {
        return Err(too_long());
    }
    let mut settings = Settings::default();
    let agent = settings.agent_mut(config::DEFAULT);
    (agent.window_tokens, agent.strategy) = (Some(choices.window), choices.strategy);
    // A chosen window may be larger than this model's, which is here only for its prices.
    let model = Model::resolve(replay::MODEL_DEFAULT, &ModelSettings::default()).ok();
    let config = settings.check().map_err(|error| error.to_string())?;
    show(recording, config.agent_or_default(config::DEFAULT), model.as_ref(), choices.turn)
}

fn show(mut recording: Recording, agent: &Agent, model: Option<&Model>, turn: Option<usize>) -> Result<Value, String> {
    let replay = |recording: &Recording| replay::replay(recording, agent).map_err(|refused| refused.to_string());
    let mut replayed = replay(&recording)?;
    let notes = replayed.notes();
    if let Some(after) = turn.and_then(|number| Some(replayed.turns.get(number.checked_sub(1)?)?.after)) {
        recording.entries.truncate(after + 1);
        replayed = replay(&recording)?;
    }
    let shown = replayed.turns.last();
    let prompt = shown.map(|turn| (&turn.outcome.prompt, None));
    Ok(view::call(&replayed.call, &notes, model, shown.map(|turn| turn.note.number), prompt))
}
