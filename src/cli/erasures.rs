//! `callmem erasures`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use callmem::profile::Identity;
use callmem::proto;
use callmem::store::{Erasure, PageRequest};

use super::flags::{CallerFlags, Services, TenantFlags};
use super::input::read_text;
use super::output::{describe_counts, describe_reference};

/// List the erasure ledger, copy it out, or replay it after a restore
#[derive(clap::Args)]
pub struct Erasures {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    tenant: TenantFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List all erasures, or one person's. This is the default
    List(CallerFlags),
    /// Print the ledger as JSON Lines, to keep outside the database's backups
    Export,
    /// Erase again whoever a restore has brought back. Repeating it does no harm
    Replay {
        /// What `erasures export` or ListErasures gave, or - for standard input
        file: PathBuf,
    },
}

impl Erasures {
    pub async fn run(self) -> anyhow::Result<()> {
        let services = self.tenant.open().await?;
        let summary = |erasure: Erasure| {
            if erasure.is_consent() {
                return Ok(format!("{:.0}  {}  agreed to be remembered again", erasure.erased_at, erasure.id));
            }
            let what = match () {
                () if erasure.is_of_record() => "one call record".to_owned(),
                () if erasure.is_of_fact() => "one fact".to_owned(),
                () => describe_counts(erasure.counts),
            };
            let refused = if erasure.refused { ", and refused to be remembered" } else { "" };
            Ok(format!("{:.0}  {}  {what}{refused}{}", erasure.erased_at, erasure.id, describe_reference(&erasure)))
        };
        match self.action {
            Some(Action::List(who)) if who.is_given() => {
                print(&services, Some(&who.identity(&services)?), summary).await
            }
            None | Some(Action::List(_)) => print(&services, None, summary).await,
            Some(Action::Export) => {
                print(&services, None, |erasure| Ok(serde_json::to_string(&proto::Erasure::from(erasure))?)).await
            }
            Some(Action::Replay { file }) => {
                let erasures = read(&file).with_context(|| format!("{} is not a ledger", file.display()))?;
                let counts = services.privacy.replay_erasures(&erasures).await.context("the replay stopped")?;
                Ok(writeln!(
                    std::io::stdout(),
                    "Entries replayed: {}. Erased again: {}",
                    erasures.len(),
                    describe_counts(counts)
                )?)
            }
        }
    }
}

async fn print(
    services: &Services,
    caller: Option<&Identity>,
    line: impl Fn(Erasure) -> anyhow::Result<String>,
) -> anyhow::Result<()> {
    let mut next_token = Some(String::new());
    while let Some(token) = next_token {
        let page = services.privacy.list_erasures(caller, PageRequest { size: usize::MAX, token: &token }).await?;
        if page.items.is_empty() && token.is_empty() {
            eprintln!("The ledger has no such entry.");
        }
        for erasure in page.items {
            writeln!(std::io::stdout(), "{}", line(erasure)?)?;
        }
        next_token = page.next_token;
    }
    Ok(())
}

fn read(file: &Path) -> anyhow::Result<Vec<Erasure>> {
    #[derive(serde::Deserialize)]
    #[serde(untagged, expecting = "expected an erasure, or a list of them")]
    enum Saved {
        One(proto::Erasure),
        Many(Vec<proto::Erasure>),
        Page(proto::ListErasuresResponse),
    }
    let mut entries = Vec::new();
    for saved in serde_json::Deserializer::from_str(&read_text(file)?).into_iter() {
        match saved? {
            Saved::One(erasure) => entries.push(erasure),
            Saved::Many(erasures) | Saved::Page(proto::ListErasuresResponse { erasures, .. }) => {
                entries.extend(erasures)
            }
        }
    }
    ensure!(!entries.is_empty(), "it has no entry");
    Ok(entries.into_iter().map(Erasure::try_from).collect::<Result<_, _>>()?)
}
