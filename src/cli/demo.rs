//! `callmem demo`: the real server, on a throwaway store, driven through gRPC as a platform would.

use std::io::Write;
use std::time::Duration;

use anyhow::Context;
use callmem::api::Server;
use callmem::call::{self, Role};
use callmem::config::{self, Settings};
use callmem::proto::call_service_client::CallServiceClient;
use callmem::proto::privacy_service_client::PrivacyServiceClient;
use callmem::proto::profile_service_client::ProfileServiceClient;
use callmem::proto::{self, CompactionStep, Layer};
use callmem::replay::{self, Recording, clip, gauge};
use callmem::service::Service;
use callmem::telemetry::notes::Bill;
use jiff::{SignedDuration, Timestamp};
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;

/// The window is small so that a 15-minute call fills it several times.
const WINDOW_TOKENS: u32 = 3500;
const CALL_SECONDS: usize = 15 * 60;
const PHONE: &str = "+33639981234";

/// The caller's lines in the second call, each with what it shows.
const SECOND_CALL: [(&str, &str, &str); 2] = [
    ("À qui ai-je l'honneur ?", "C'est madame Martine Guillemot.", "Her name gives enough to greet her"),
    (
        "Quel est votre numéro de contrat ?",
        "H B zéro zéro quarante-sept vingt-neuf seize",
        "Her contract number gives the rest",
    ),
];

/// The rest of the second call, in which she changes her mind.
const REBOOKING: [(&str, &str); 4] = [
    ("Merci. Que puis-je faire pour vous ?", "Je voudrais fixer la visite de l'expert."),
    ("L'expert peut passer lundi 16 mars à 9 h, ou jeudi 19 mars à 10 h 30.", "Lundi, c'est très bien."),
    ("C'est noté. Autre chose ?", "Ah non, pardon, je ne suis pas là. Plutôt le jeudi 19."),
    ("La visite de l'expert est réservée le jeudi 19 mars à 10 h 30.", "Parfait, merci."),
];

const FIELDS: &str = r#"{"type": "object", "properties": {
    "jour_visite": {"type": "string", "format": "date", "description": "Jour de la visite de l'expert"},
    "heure_visite": {"type": "string", "format": "time", "description": "Heure de la visite de l'expert"}}}"#;

/// Play a 15-minute French call against a real server, then the caller's return and her erasure
///
/// It needs no configuration, model or network, and leaves nothing behind.
#[derive(clap::Args)]
pub struct Demo {
    /// Wait this long between turns, to watch the window fill
    #[arg(long, value_name = "MILLISECONDS", default_value_t = 0)]
    pause: u64,
}

impl Demo {
    pub async fn run(self) -> anyhow::Result<()> {
        let directory = tempfile::tempdir().context("cannot make a temporary directory")?;
        let mut settings = Settings::default();
        settings.server.listen.set_port(0);
        settings.server.data_dir = directory.path().to_owned();
        settings.agent_mut(config::DEFAULT).window_tokens = Some(WINDOW_TOKENS);
        let config = settings.check()?;
        let recording = replay::read(replay::SAMPLE_CALL).pop().context("the sample call is empty")??;
        let replayed = replay::replay(&recording, config.agent_or_default(config::DEFAULT))
            .map_err(|_| anyhow::anyhow!("the sample call was refused"))?;
        let bill = Bill::of(&replayed.notes(), None);
        let store = config.server.open_store().await?;
        let server = Server::bind(Service::start(config, store).await?).await?;
        let address = server.address();
        let stop = CancellationToken::new();
        let serving = tokio::spawn(server.run(stop.clone()));

        let channel = Channel::from_shared(format!("http://{address}"))?.connect().await?;
        let mut walkthrough = Walkthrough {
            calls: CallServiceClient::new(channel.clone()),
            channel,
            out: std::io::stdout(),
            pause: Duration::from_millis(self.pause),
        };
        writeln!(
            walkthrough.out,
            "callmem is serving gRPC on {address}, with the embedded store and a window of {WINDOW_TOKENS} tokens."
        )?;
        let result = walkthrough.run(recording, &bill).await;
        drop(walkthrough);
        stop.cancel();
        serving.await??;
        result
    }
}

struct Walkthrough {
    channel: Channel,
    calls: CallServiceClient<Channel>,
    out: std::io::Stdout,
    pause: Duration,
}

impl Walkthrough {
    async fn run(&mut self, recording: Recording, bill: &Bill) -> anyhow::Result<()> {
        let first_day = recording.started_at;
        let days_later = |days: i64| first_day.checked_add(SignedDuration::from_hours(24 * days));
        self.heading("1. A 15-minute call about water damage. Each line is a turn, with the window's fill")?;
        let last = self.first_call(recording).await?;
        writeln!(
            self.out,
            "With a provider's cache, the call's input is billed as {} tokens, against {}.",
            bill.billed_tokens, bill.unmanaged_billed_tokens
        )?;
        self.heading("2. What the model still sees at the last turn")?;
        self.layers(&last, &[Layer::Summary, Layer::Memory])?;
        self.heading("3. She hangs up: the transcript is deleted, and this profile is stored")?;
        self.calls.end_call(proto::EndCallRequest { call_id: "first".into(), ..Default::default() }).await?;
        self.profile().await?;
        self.heading("4. She calls again. A number is only a hint, so the profile opens step by step")?;
        self.second_call(days_later(1)?).await?;
        self.heading("5. She books a visit and changes her mind. The business has declared two fields")?;
        self.rebooking().await?;
        self.heading("6. What the next call is told, once she has said who she is")?;
        self.hand_over(days_later(3)?).await?;
        self.heading("7. She asks to be erased")?;
        self.erasure().await?;
        Ok(writeln!(self.out, "\nNext: `callmem serve` for your own calls, or `callmem replay` for recorded ones.")?)
    }

    fn heading(&mut self, title: &str) -> std::io::Result<()> {
        writeln!(self.out, "\n{title}\n{}", "─".repeat(title.chars().count()))
    }

    /// Returns what the model is told of the caller.
    async fn start(&mut self, request: proto::StartCallRequest) -> anyhow::Result<Vec<String>> {
        Ok(self.calls.start_call(request).await?.into_inner().recognition.unwrap_or_default().lines)
    }

    async fn exchange(
        &mut self,
        number: usize,
        question: &str,
        answer: &str,
    ) -> anyhow::Result<proto::AddTurnResponse> {
        let exchange = [call::Message::new(Role::Agent, question), call::Message::new(Role::Caller, answer)];
        let messages = exchange.iter().enumerate().map(|(offset, message)| to_proto(2 * number + offset, message));
        self.turn("second", messages.collect()).await
    }

    async fn turn(&mut self, call_id: &str, messages: Vec<proto::Message>) -> anyhow::Result<proto::AddTurnResponse> {
        let request = proto::AddTurnRequest { call_id: call_id.into(), messages, ..Default::default() };
        Ok(self.calls.add_turn(request).await?.into_inner())
    }

    async fn first_call(&mut self, recording: Recording) -> anyhow::Result<proto::AddTurnResponse> {
        let messages: Vec<_> = recording.entries.into_iter().filter_map(|entry| entry.message).collect();
        let (instructions, messages) = messages.split_first().context("the sample call is empty")?;
        let instructions = instructions.text.to_string();
        self.start(proto::StartCallRequest { instructions, ..opening("first", recording.started_at) }).await?;

        let spoken = |message: &call::Message| if message.role == Role::Tool { 0 } else { message.text.len() };
        let (spoken_in_all, mut spoken_so_far) = (messages.iter().map(spoken).sum::<usize>().max(1), 0);
        let mut unsent = Vec::new();
        let mut last = proto::AddTurnResponse::default();
        for (position, message) in messages.iter().enumerate() {
            unsent.push(to_proto(position, message));
            spoken_so_far += spoken(message);
            if !matches!(message.role, Role::Caller | Role::Tool) {
                continue;
            }
            last = self.turn("first", std::mem::take(&mut unsent)).await?;
            let seconds = CALL_SECONDS * spoken_so_far / spoken_in_all;
            let words =
                if message.role == Role::Tool { format!("(tool) {}", message.text) } else { message.text.to_string() };
            writeln!(self.out, "{:>2}:{:02}  {}  {}", seconds / 60, seconds % 60, gauge(last.fill), clip(&words))?;
            if let Some(note) = last.compaction.as_ref().and_then(describe) {
                writeln!(self.out, "{:25}↳ {note}", "")?;
            }
            tokio::time::sleep(self.pause).await;
        }
        self.turn("first", unsent).await?;
        let tokens = last.tokens.unwrap_or_default();
        writeln!(
            self.out,
            "\nThe last prompt has {} tokens. With the whole history it would have {}.",
            tokens.total, tokens.unmanaged
        )?;
        Ok(last)
    }

    fn layers(&mut self, response: &proto::AddTurnResponse, layers: &[Layer]) -> std::io::Result<()> {
        let messages = response.prompt.iter().flat_map(|prompt| &prompt.messages);
        let texts = messages.flat_map(|message| match message.parts.as_slice() {
            [] => vec![(message.layer(), &message.text)],
            parts => parts.iter().map(|part| (part.layer(), &part.text)).collect(),
        });
        let mut lines = texts.filter(|(layer, _)| layers.contains(layer)).flat_map(|(_, text)| text.lines());
        lines.try_for_each(|line| writeln!(self.out, "  {line}"))
    }

    async fn profile(&mut self) -> anyhow::Result<()> {
        let request = proto::GetProfileRequest { caller: caller() };
        let response = match ProfileServiceClient::new(self.channel.clone()).get_profile(request).await {
            Err(status) if status.code() == tonic::Code::NotFound => {
                return Ok(writeln!(self.out, "  GetProfile: {}", status.message())?);
            }
            response => response?.into_inner(),
        };
        let profile = response.profile.unwrap_or_default();
        writeln!(self.out, "  name: {}\n  phones: {}", profile.name, profile.phones.join(", "))?;
        for fact in &profile.facts {
            let kind = fact.kind().as_str_name().trim_start_matches("FACT_KIND_").to_lowercase();
            writeln!(self.out, "  {}: {}", format!("{kind} {}", fact.label).trim_end(), fact.value)?;
        }
        for record in &response.recent_records {
            writeln!(self.out, "  called about: {}", record.reason)?;
        }
        response
            .open_follow_ups
            .iter()
            .try_for_each(|follow_up| Ok(writeln!(self.out, "  still open: {}", follow_up.text)?))
    }

    async fn second_call(&mut self, at: Timestamp) -> anyhow::Result<()> {
        let lines =
            self.start(proto::StartCallRequest { fields_schema_json: FIELDS.into(), ..opening("second", at) }).await?;
        writeln!(self.out, "From her number alone, the model is told:\n  {}", lines.join("\n  "))?;
        for (number, (question, answer, shows)) in SECOND_CALL.into_iter().enumerate() {
            let response = self.exchange(number, question, answer).await?;
            writeln!(self.out, "\n« {answer} » {shows}:")?;
            self.layers(&response, &[Layer::Profile])?;
        }
        Ok(())
    }

    async fn rebooking(&mut self) -> anyhow::Result<()> {
        for (number, (question, answer)) in (SECOND_CALL.len()..).zip(REBOOKING) {
            self.exchange(number, question, answer).await?;
            let request = proto::GetCallRequest { call_id: "second".into(), ..Default::default() };
            let call = self.calls.get_call(request).await?.into_inner().call.unwrap_or_default();
            writeln!(self.out, "  {question}\n  « {answer} »")?;
            if call.fields_json.len() > "{}".len() {
                writeln!(self.out, "      ↳ {}", call.fields_json)?;
            }
        }
        self.calls.end_call(proto::EndCallRequest { call_id: "second".into(), ..Default::default() }).await?;
        Ok(())
    }

    async fn hand_over(&mut self, at: Timestamp) -> anyhow::Result<()> {
        self.start(opening("third", at)).await?;
        let said = call::Message::new(Role::Caller, "Bonjour, je m'appelle Martine Guillemot, contrat HB00472916.");
        let response = self.turn("third", vec![to_proto(0, &said)]).await?;
        self.layers(&response, &[Layer::Profile])?;
        let end = proto::EndCallRequest { call_id: "third".into(), discard: true, ..Default::default() };
        self.calls.end_call(end).await?;
        Ok(())
    }

    async fn erasure(&mut self) -> anyhow::Result<()> {
        let request = proto::EraseCallerRequest { caller: caller(), ..Default::default() };
        let receipt = PrivacyServiceClient::new(self.channel.clone()).erase_caller(request).await?.into_inner();
        let counts = receipt.counts.unwrap_or_default();
        writeln!(
            self.out,
            "  EraseCaller: {} profile and {} call records deleted",
            counts.profiles, counts.call_records
        )?;
        self.profile().await?;
        let lines = self.start(opening("fourth", Timestamp::now())).await?;
        Ok(writeln!(self.out, "  Another call from her number starts with {} lines of profile", lines.len())?)
    }
}

fn opening(call_id: &str, at: Timestamp) -> proto::StartCallRequest {
    proto::StartCallRequest {
        call_id: call_id.into(),
        locale: "fr-FR".into(),
        caller: caller(),
        reference_time: Some(pbjson_types::Timestamp { seconds: at.as_second(), nanos: 0 }),
        ..Default::default()
    }
}

fn caller() -> Option<proto::Caller> {
    Some(proto::Caller { phone: PHONE.into(), ..Default::default() })
}

fn to_proto(position: usize, message: &call::Message) -> proto::Message {
    proto::Message {
        id: format!("m{position}"),
        role: proto::Role::from(message.role).into(),
        text: message.text.to_string(),
        tool_calls: message.tool_calls.iter().map(Into::into).collect(),
        tool_call_id: message.tool_call_id.as_deref().unwrap_or_default().to_owned(),
        ..Default::default()
    }
}

fn describe(compaction: &proto::Compaction) -> Option<String> {
    let (before, moment) = (100.0 * compaction.fill_before, compaction.sensitivity_cause.replace('_', " "));
    let evicted = compaction.evicted_message_count;
    match compaction.step() {
        CompactionStep::Deferred => Some(format!("over 70 %, but the compaction waits ({moment})")),
        CompactionStep::Applied => {
            Some(format!("compacted from {before:.0} % between two turns ({moment}): {evicted} messages summarised"))
        }
        CompactionStep::Forced => Some(format!("{before:.0} %, so compacted at once: {evicted} messages summarised")),
        _ => None,
    }
}
