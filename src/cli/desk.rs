//! What the commands about people share: the store that they open, whom they are about, and how they print.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use callmem::config;
use callmem::profile::{Identity, Profile, RawIdentity};
use callmem::service::Desk;
use callmem::store::Counts;

use super::{ConfigFlag, StoreFlags};

/// What the access log calls these commands.
const ACTOR: &str = "cli";

pub const NO_STORE: &str = "there is no callmem store there: give the server's --data-dir, --database-url or --config";

const FILE_BYTES_MAX: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct DeskFlags {
    #[command(flatten)]
    config: ConfigFlag,
    #[command(flatten)]
    store: StoreFlags,
    /// The tenant whose callers these are
    #[arg(long, global = true, default_value = config::DEFAULT)]
    tenant: String,
}

impl DeskFlags {
    pub async fn open(self) -> anyhow::Result<Desk> {
        let mut settings = self.config.settings()?;
        self.store.apply(&mut settings);
        let config = settings.check()?;
        let name = self.tenant.trim();
        let tenant = config.tenant(name).cloned();
        let tenant = tenant.with_context(|| format!("--tenant: the configuration has no [tenants.{name}]"))?;
        // A new, empty store would give a receipt for a person who is still in the real one.
        let is_there = config.server.location().is_set_up().await.context("cannot open the store")?;
        ensure!(is_there, NO_STORE);
        let store = config.server.open_store().await.context("cannot open the store")?;
        Ok(Desk::standalone(config, store, tenant, ACTOR))
    }
}

#[derive(clap::Args)]
#[group(id = "who", multiple = true)]
pub struct CallerFlags {
    /// The person's phone number, in any usual form
    #[arg(long, value_name = "NUMBER")]
    phone: Option<String>,
    /// Their id in the CRM
    #[arg(long, value_name = "ID")]
    customer_id: Option<String>,
    /// Their e-mail address
    #[arg(long, value_name = "ADDRESS")]
    email: Option<String>,
    /// The id of their profile
    #[arg(long, value_name = "ID")]
    profile_id: Option<String>,
}

impl CallerFlags {
    pub fn is_given(&self) -> bool {
        [&self.phone, &self.customer_id, &self.email, &self.profile_id].iter().any(|flag| flag.is_some())
    }

    pub fn identity(&self, desk: &Desk) -> anyhow::Result<Identity> {
        let [phone, customer_id, email, profile_id] =
            [&self.phone, &self.customer_id, &self.email, &self.profile_id].map(|flag| flag.as_deref().unwrap_or(""));
        let identity =
            Identity::of_request(RawIdentity { phone, customer_id, email, profile_id }, &desk.tenant().region);
        identity.map_err(|error| match error.field {
            "caller" => anyhow!("name the person with --phone, --customer-id, --email or --profile-id"),
            field => anyhow!("--{} {}", field.replace('_', "-"), error.cause),
        })
    }
}

/// The text of a file in any usual encoding, or of standard input for `-`.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let named = || format!("cannot read {}", path.display());
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(path).with_context(named)?),
    };
    let mut bytes = Vec::new();
    source.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes).with_context(named)?;
    ensure!(bytes.len() as u64 <= FILE_BYTES_MAX, "{} is over the limit of {FILE_BYTES_MAX} bytes", path.display());
    let is_workbook = bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0");
    ensure!(!is_workbook, "{} is a workbook: save its sheet as CSV", path.display());
    Ok(callmem::text::decode(&bytes).into_owned())
}

/// One line in which whatever a terminal would obey is written as JSON escapes it.
pub fn inert(text: &str) -> String {
    let is_obeyed = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_obeyed(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }).collect()
}

/// Indented JSON that is safe on a terminal, and reads back the same.
pub fn json(value: &impl serde::Serialize) -> anyhow::Result<String> {
    Ok(serde_json::to_string_pretty(value)?.lines().map(inert).collect::<Vec<_>>().join("\n"))
}

pub fn describe(counts: Counts) -> String {
    let of = |count: usize, thing: &str| format!("{count} {thing}{}", if count == 1 { "" } else { "s" });
    let Counts { profiles, records, live_calls } = counts;
    format!("{}, {}, {}", of(profiles, "profile"), of(records, "call record"), of(live_calls, "live call"))
}

pub fn possible_match(profile: &Profile) -> String {
    let id = &profile.id;
    format!(
        "a possible match, in whose calls the number or address was only overheard; if it is them, give --profile-id {id}"
    )
}
