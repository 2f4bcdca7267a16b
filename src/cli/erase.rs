//! `callmem erase`. A receipt names lines and counts but no person, so that it can be kept.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use callmem::profile::{Identity, Listed, Profile, read_list};
use callmem::service::{self, UNREACHED_COPIES};
use callmem::store::{self, Counts, Matches, PageRequest};

use super::flags::{CallerFlags, ReferenceFlag, Services, TenantFlags};
use super::input::read_text;
use super::output::{describe_counts, describe_possible_match, describe_receipt, escape_controls};

/// A numeric customer id is padded with zeros up to this length to check whether it lost its leading zeros.
const ID_DIGITS_MAX: usize = 20;

/// Erase one person, or a list of people, for good
///
/// It reaches their live calls on every server of the store. Try --dry-run first.
#[derive(clap::Args)]
pub struct Erase {
    #[command(flatten)]
    caller: CallerFlags,
    /// A CSV or text file with one person a line, or - for standard input. A header is optional
    #[arg(long, visible_alias = "file", value_name = "FILE", conflicts_with = "who")]
    list: Option<PathBuf>,
    /// Show what would be deleted, and delete nothing
    #[arg(long, visible_alias = "validate-only")]
    dry_run: bool,
    /// Erase everyone who shares a number or address
    #[arg(long)]
    all_matches: bool,
    #[command(flatten)]
    reference: ReferenceFlag,
    #[command(flatten)]
    tenant: TenantFlags,
}

struct Eraser {
    services: Services,
    dry_run: bool,
    matches: Matches,
}

/// The result for one person.
enum EraseResult {
    Done { counts: Counts, detail: String },
    Skipped(String),
}

impl Erase {
    pub async fn run(self) -> anyhow::Result<()> {
        ensure!(
            self.list.is_some() || self.caller.is_given(),
            "name the person with --phone, --customer-id, --email or --profile-id, or give a --list"
        );
        let services = self.reference.apply(self.tenant.open().await?)?;
        let eraser = Eraser { services, dry_run: self.dry_run, matches: Matches::all_if(self.all_matches) };
        match self.list {
            Some(path) => eraser.list(&path).await,
            None => match eraser.person(&[self.caller.identity(&eraser.services)?]).await? {
                EraseResult::Done { counts, detail } => {
                    eraser.print_summary(&format!("{}{detail}", describe_counts(counts)))
                }
                EraseResult::Skipped(cause) => bail!("nothing was erased: {cause}"),
            },
        }
    }
}

impl Eraser {
    async fn list(&self, path: &Path) -> anyhow::Result<()> {
        let people = match read_list(&read_text(path)?, &self.services.privacy.tenant().region) {
            Ok(people) => people,
            Err(faults) => {
                faults.iter().for_each(|fault| eprintln!("{fault}"));
                bail!("nothing was erased: correct {} and run this again", path.display());
            }
        };
        // Write errors are ignored, so that a closed pipe (as with `head`) does not stop the erasures halfway.
        let report = |line: u64, text: &str| drop(writeln!(std::io::stdout(), "line {line}: {text}"));
        let (mut total, mut skipped) = (Counts::default(), 0);
        for listed in &people {
            if listed.zero_restored {
                report(listed.line, "the number had lost its leading zero, and was read with it");
            }
            let outcome = match self.resolve(listed).await? {
                Ok(identities) => self.person(&identities).await?,
                Err(cause) => EraseResult::Skipped(cause.to_owned()),
            };
            match outcome {
                EraseResult::Done { counts, detail } => {
                    total += counts;
                    report(listed.line, &format!("{}{detail}", describe_counts(counts)));
                }
                EraseResult::Skipped(cause) => {
                    skipped += 1;
                    report(listed.line, &format!("NOT ERASED: {cause}"));
                }
            }
        }
        let summary = format!("{}, for {} of {} lines", describe_counts(total), people.len() - skipped, people.len());
        let printed = self.print_summary(&summary);
        ensure!(skipped == 0, "{skipped} of {} lines were not erased", people.len());
        printed
    }

    fn print_summary(&self, summary: &str) -> anyhow::Result<()> {
        let mut out = std::io::stdout();
        if self.dry_run {
            return Ok(writeln!(out, "Would erase {summary}")?);
        }
        writeln!(out, "Erased {summary}\nNot reached:")?;
        Ok(UNREACHED_COPIES.iter().try_for_each(|copies| writeln!(out, "  {copies}"))?)
    }

    /// Uses the store to resolve what is ambiguous in a line. The inner error is the reason to skip the line.
    async fn resolve(&self, listed: &Listed) -> anyhow::Result<Result<Vec<Identity>, &'static str>> {
        let mut identities = listed.identities.clone();
        let given_id = identities.first().and_then(|identity| identity.customer_id.as_deref());
        if let Some(id) = given_id.filter(|id| id.bytes().all(|byte| byte.is_ascii_digit())) {
            let mut widths = id.len() + 1..=ID_DIGITS_MAX;
            while let Some(width) = widths.next().filter(|_| !id.starts_with('0')) {
                if self.customer(&format!("{id:0>width$}")).await?.is_some() && self.customer(id).await?.is_none() {
                    return Ok(Err("the customer id seems to have lost its leading zeros: put them back"));
                }
            }
        }
        for id in &listed.possible_ids {
            let Some(profile) = self.customer(id).await? else { continue };
            if identities.iter().any(|identity| profile.has_contact_of(identity)) {
                identities.iter_mut().for_each(|identity| identity.customer_id.clone_from(&profile.customer_id));
                break;
            }
            // A short number beside a phone is probably a line number or a postcode, even if it matches a customer id.
            if id.len() > 5 || id.contains(char::is_alphabetic) {
                return Ok(Err("a cell is also a customer's id: add a header that says what each column is"));
            }
        }
        for caller in identities.iter().filter(|_| listed.is_guessed) {
            if !self.is_known(caller).await? {
                return Ok(Err(
                    "it names nobody on file: if it is a customer id or a phone number, add a header that says so",
                ));
            }
        }
        Ok(Ok(identities))
    }

    /// Whether anything is stored under the identifiers, or was erased under them.
    async fn is_known(&self, caller: &Identity) -> anyhow::Result<bool> {
        Ok(self.services.privacy.preview_erasure(caller, Matches::All).await?.counts != Counts::default()
            || self.was_erased(caller).await?)
    }

    async fn was_erased(&self, caller: &Identity) -> anyhow::Result<bool> {
        Ok(!self.services.privacy.list_erasures(Some(caller), PageRequest::default()).await?.items.is_empty())
    }

    /// Whether a line's numbers and addresses lead to different people. It is checked before any of them is erased.
    async fn names_several(&self, identities: &[Identity]) -> anyhow::Result<bool> {
        let mut people: Vec<Vec<String>> = Vec::new();
        for caller in identities.iter().filter(|_| identities.len() > 1) {
            match self.services.privacy.preview_erasure(caller, self.matches).await {
                Err(service::Error::Store(store::Error::Conflict)) => return Ok(true),
                Err(service::Error::Store(store::Error::Ambiguous(_))) => {}
                preview => people.push(preview?.profiles.into_iter().map(|profile| profile.id).collect()),
            }
        }
        people.retain(|ids| !ids.is_empty());
        Ok(people.windows(2).any(|pair| !pair[0].iter().any(|id| pair[1].contains(id))))
    }

    async fn customer(&self, id: &str) -> anyhow::Result<Option<Profile>> {
        let caller = Identity { customer_id: Some(id.to_owned()), ..Identity::default() };
        match self.services.profiles.list_profiles(Some(&caller), PageRequest::default()).await {
            Err(service::Error::Store(store::Error::Ambiguous(_))) => Ok(None),
            found => Ok(found?.items.pop()),
        }
    }

    /// Whether the customer id is unknown while the number or address belongs to another customer. Such a request
    /// would erase nobody and look like a success.
    async fn contradicts_itself(&self, caller: &Identity) -> anyhow::Result<bool> {
        let contact = Identity { phone: caller.phone.clone(), email: caller.email.clone(), ..Identity::default() };
        let Some(id) = caller.customer_id.as_ref().filter(|_| !contact.is_empty() && self.matches == Matches::One)
        else {
            return Ok(false);
        };
        let by_id = Identity { customer_id: Some(id.clone()), ..Identity::default() };
        if self.customer(id).await?.is_some() || self.was_erased(&by_id).await? {
            return Ok(false);
        }
        let on_contact = self.services.profiles.list_profiles(Some(&contact), PageRequest::default()).await?.items;
        Ok(!on_contact.is_empty() && on_contact.iter().all(|profile| profile.customer_id.is_some()))
    }

    async fn person(&self, identities: &[Identity]) -> anyhow::Result<EraseResult> {
        let (mut counts, mut detail) = (Counts::default(), String::new());
        if self.names_several(identities).await? {
            return Ok(EraseResult::Skipped("conflict: its identifiers belong to different people".to_owned()));
        }
        for caller in identities {
            if self.contradicts_itself(caller).await? {
                let cause = "no customer has this id, and another has the number or address: correct or remove the id";
                return Ok(EraseResult::Skipped(cause.to_owned()));
            }
        }
        for caller in identities {
            let done = match self.dry_run {
                true => self.preview(caller).await,
                false => (self.services.privacy.erase_caller(caller, self.matches).await)
                    .map(|erasure| (erasure.counts, format!("; {}", describe_receipt(&erasure)))),
            };
            match done {
                // A dry run deletes nothing, so a second number of the same person would count them again.
                Ok((_, more)) if self.dry_run && !more.is_empty() && detail.contains(&more) => {}
                Ok((deleted, more)) => {
                    counts += deleted;
                    detail += &more;
                }
                Err(service::Error::Store(store::Error::Ambiguous(people))) => {
                    return Ok(EraseResult::Skipped(format!(
                        "{people} people match: see `callmem profile show`, then give an id or --all-matches"
                    )));
                }
                Err(service::Error::Store(conflict @ store::Error::Conflict)) => {
                    return Ok(EraseResult::Skipped(format!("conflict: {conflict}")));
                }
                Err(service::Error::Store(hold @ store::Error::LegalHold)) => {
                    return Ok(EraseResult::Skipped(hold.to_string()));
                }
                Err(error) => return Err(error.into()),
            }
            for profile in self.services.privacy.possible_matches(caller).await? {
                detail += &format!("\n  not erased: {}", describe_possible_match(&profile));
            }
        }
        Ok(EraseResult::Done { counts, detail })
    }

    async fn preview(&self, caller: &Identity) -> service::Result<(Counts, String)> {
        let preview = self.services.privacy.preview_erasure(caller, self.matches).await?;
        if let Some(people) = preview.people_to_choose_from {
            return Err(store::Error::Ambiguous(people).into());
        }
        if preview.is_on_hold {
            return Err(store::Error::LegalHold.into());
        }
        let who = |profile: &Profile| {
            let names: Vec<_> =
                profile.name.iter().chain(&profile.customer_id).map(|text| escape_controls(text)).collect();
            format!("\n  profile {} {}", profile.id, names.join(", "))
        };
        Ok((preview.counts, preview.profiles.iter().map(who).collect()))
    }
}
