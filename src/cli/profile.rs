//! `callmem profile` and `callmem export`.

use std::io::Write;

use anyhow::ensure;
use callmem::profile::{CallRecord, FollowUp, Profile};
use callmem::speech::Fact;
use callmem::store::{Matches, PageRequest, RecordFilter};

use super::flags::{CallerFlags, TenantFlags};
use super::import::Import;
use super::output::{describe_possible_match, escape_controls, json};

/// Read callers' profiles, or import them from a CRM
#[derive(clap::Args)]
pub struct Profiles {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    tenant: TenantFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the profiles and the latest calls that an identifier leads to
    Show(CallerFlags),
    /// Merge a CRM's export of its customers into their profiles. What calls taught stays
    Import(Import),
}

/// Print all that is kept about a person, as JSON or as text, to give to them
#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    caller: CallerFlags,
    /// Export everyone who shares the number or address
    #[arg(long)]
    all_matches: bool,
    /// Print a text that the person can read, with purposes, retention and recipients, instead of JSON
    #[arg(long)]
    text: bool,
    /// The language of the text, as in fr or en [default: the person's]
    #[arg(long, value_name = "TAG", requires = "text")]
    locale: Option<String>,
    #[command(flatten)]
    tenant: TenantFlags,
}

impl Profiles {
    pub async fn run(self) -> anyhow::Result<()> {
        let services = self.tenant.open().await?;
        let caller = match self.action {
            Action::Show(caller) => caller.identity(&services)?,
            Action::Import(import) => return import.run(&services.profiles).await,
        };
        let profiles = services.profiles.list_profiles(Some(&caller), PageRequest::default()).await?;
        let records = services.profiles.list_records(RecordFilter::Caller(&caller), PageRequest::default()).await?;
        ensure!(!profiles.items.is_empty() || !records.items.is_empty(), "no profile or call was found");

        let calls_of = |id: Option<&String>| {
            let theirs = records.items.iter().filter(|record| record.profile_id.as_ref() == id);
            theirs.flat_map(record_lines).collect::<Vec<_>>()
        };
        let mut lines = Vec::new();
        for profile in &profiles.items {
            lines.extend(profile_lines(profile).into_iter().chain(calls_of(Some(&profile.id))));
        }
        let unfiled = calls_of(None);
        if !unfiled.is_empty() {
            lines.extend(std::iter::once("Calls without a profile".to_owned()).chain(unfiled));
        }
        if profiles.next_token.or(records.next_token).is_some() {
            lines.push("There is more: `callmem export` prints all of it.".to_owned());
        }
        Ok(lines.iter().try_for_each(|line| writeln!(std::io::stdout(), "{}", escape_controls(line)))?)
    }
}

impl Export {
    pub async fn run(self) -> anyhow::Result<()> {
        let services = self.tenant.open().await?;
        let caller = self.caller.identity(&services)?;
        for profile in services.privacy.possible_matches(&caller).await? {
            eprintln!("Not exported: {}", describe_possible_match(&profile));
        }
        let export = services.privacy.export_caller(&caller, Matches::all_if(self.all_matches)).await?;
        if export.profiles.is_empty() && export.call_records.is_empty() && export.live_calls.is_empty() {
            eprintln!("No profile or call is kept about this person.");
        }
        if !self.text {
            return Ok(writeln!(std::io::stdout(), "{}", json(&export)?)?);
        }
        let text = services.privacy.export_text(&export, self.locale.as_deref().unwrap_or_default())?;
        Ok(text.lines().try_for_each(|line| writeln!(std::io::stdout(), "{}", escape_controls(line)))?)
    }
}

fn profile_lines(profile: &Profile) -> Vec<String> {
    let status = match (profile.restricted, profile.is_provisional()) {
        (true, _) => " (restricted: only an export shows it)",
        (false, true) => " (provisional)",
        (false, false) => "",
    };
    let mut lines = vec![format!("Profile {}{status}", profile.id)];
    lines.extend(profile.name.iter().map(|name| format!("  name: {name}")));
    lines.extend(profile.customer_id.iter().map(|id| format!("  customer id: {id}")));
    let doubt = |contact| if profile.unconfirmed_contacts.contains(contact) { " (only overheard)" } else { "" };
    lines.extend(profile.phones.iter().map(|phone| format!("  phone: {phone}{}", doubt(phone))));
    lines.extend(profile.emails.iter().map(|email| format!("  email: {email}{}", doubt(email))));
    lines.extend(profile.facts.iter().map(|fact| format!("  {}", fact_line(fact))));
    lines.extend(profile.proposed_changes.iter().map(|change| format!("  proposed {}", fact_line(&change.fact))));
    lines.extend(profile.attributes.iter().map(|(key, value)| format!("  attribute {key}: {value}")));
    lines.extend((!profile.restricted).then(|| format!("  calls: {}", profile.call_count)));
    lines.push(format!("  expires: {}", profile.expires_at.strftime("%F")));
    lines
}

fn record_lines(record: &CallRecord) -> Vec<String> {
    let follow_up = |follow_up: &FollowUp| {
        let due = follow_up.due.map(|due| format!(", due {due}")).unwrap_or_default();
        let state = if follow_up.closed_at.is_some() { "closed" } else { "open" };
        format!("    follow-up ({state}{due}): {}", follow_up.text)
    };
    let mut lines = vec![format!("  Call {}, {}", record.call_id, record.started_at.strftime("%F %R UTC"))];
    lines.push(format!("    record: {}", record.id));
    lines.extend(record.reason.iter().map(|reason| format!("    reason: {reason}")));
    lines.extend(record.facts.iter().map(|fact| format!("    {}", fact_line(fact))));
    lines.extend(record.decisions.iter().map(|decision| format!("    decided: {decision}")));
    lines.extend(record.notes.iter().map(|note| format!("    noted: {note}")));
    lines.extend(record.follow_ups.iter().chain(&record.appointments).map(follow_up));
    lines
}

fn fact_line(fact: &Fact) -> String {
    let label = fact.label.as_ref().map(|label| format!(" ({label})")).unwrap_or_default();
    format!("{}{label}: {}", fact.kind, fact.value)
}
