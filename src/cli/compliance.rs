//! `callmem delete`, `callmem hold` and `callmem retention`.

use std::io::Write;

use callmem::store::{Matches, RetentionReport};

use super::flags::{CallerFlags, ReferenceFlag, TenantFlags};
use super::output::{describe_counts, describe_receipt};

/// How many checked rows there are between two reports of progress.
const PROGRESS_STEP: usize = 5000;

/// Delete one call record or one fact, for good
#[derive(clap::Args)]
pub struct Delete {
    #[command(subcommand)]
    what: Deletion,
    #[command(flatten)]
    reference: ReferenceFlag,
    #[command(flatten)]
    tenant: TenantFlags,
}

#[derive(clap::Subcommand)]
enum Deletion {
    /// Delete a call's record, and what the profile learnt from that call alone
    Record {
        /// The record's id, as `profile show` prints it
        id: String,
    },
    /// Delete a value from a person's profile and records, with every statement that quotes it
    Fact {
        /// The whole value, as `profile show` prints it
        value: String,
        #[command(flatten)]
        caller: CallerFlags,
    },
}

impl Delete {
    pub async fn run(self) -> anyhow::Result<()> {
        let services = self.reference.apply(self.tenant.open().await?)?;
        let (done, receipt) = match self.what {
            Deletion::Record { id } => {
                ("Deleted", services.privacy.delete_call_record(&id.trim().to_lowercase()).await?)
            }
            Deletion::Fact { value, caller } => {
                ("Removed from", services.privacy.delete_fact(&caller.identity(&services)?, &value).await?)
            }
        };
        Ok(writeln!(std::io::stdout(), "{done} {}; {}", describe_counts(receipt.counts), describe_receipt(&receipt))?)
    }
}

/// Place a legal hold on a person: until it is lifted, nothing of theirs expires or can be deleted
#[derive(clap::Args)]
pub struct Hold {
    #[command(flatten)]
    caller: CallerFlags,
    /// Lift the hold
    #[arg(long)]
    lift: bool,
    /// Apply to everyone who shares the number or address
    #[arg(long)]
    all_matches: bool,
    #[command(flatten)]
    tenant: TenantFlags,
}

impl Hold {
    pub async fn run(self) -> anyhow::Result<()> {
        let services = self.tenant.open().await?;
        let (caller, matches) = (self.caller.identity(&services)?, Matches::all_if(self.all_matches));
        let profile_ids = services.privacy.set_legal_hold(&caller, matches, !self.lift).await?;
        let done = if self.lift { "Lifted" } else { "Placed" };
        let profiles = if profile_ids.is_empty() { "none".to_owned() } else { profile_ids.join(", ") };
        Ok(writeln!(std::io::stdout(), "{done} the legal hold. Profiles: {profiles}")?)
    }
}

/// Bring stored data under the present retention_days, stored_kinds and store_health
#[derive(clap::Args)]
pub struct Retention {
    #[command(subcommand)]
    action: RetentionAction,
    #[command(flatten)]
    tenant: TenantFlags,
}

#[derive(clap::Subcommand)]
enum RetentionAction {
    /// Shorten expiries, remove what may no longer be stored, and delete what is past its new expiry
    Apply {
        /// Count what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

impl Retention {
    pub async fn run(self) -> anyhow::Result<()> {
        let RetentionAction::Apply { dry_run } = self.action;
        // Without the server's file the built-in policy would apply, and delete what that file allows.
        anyhow::ensure!(self.tenant.has_config(), "give the server's --config, which holds the policies to apply");
        let reported = std::cell::Cell::new(0);
        let progress = |report: &RetentionReport| {
            if report.checked >= reported.get() + PROGRESS_STEP {
                reported.set(report.checked);
                eprintln!("callmem: checked {} records and profiles", report.checked);
            }
        };
        let report = self.tenant.open().await?.privacy.apply_retention(dry_run, progress).await?;
        let RetentionReport { checked, records_changed, records_deleted, profiles_changed, profiles_deleted } = report;
        let heading = if dry_run { "Dry run, so nothing was changed. Checked" } else { "Checked" };
        Ok(writeln!(
            std::io::stdout(),
            "{heading}: {checked}\nCall records: {records_changed} changed, {records_deleted} deleted\n\
             Profiles: {profiles_changed} changed, {profiles_deleted} deleted"
        )?)
    }
}
