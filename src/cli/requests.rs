//! `callmem requests`: the erasures that callers asked for, and that wait for review.

use std::io::Write;

use callmem::profile::{ErasureRequest, ErasureRequestState, Identity};
use callmem::store::{Matches, PageRequest};

use super::flags::{CallerFlags, ReferenceFlag, Services, TenantFlags};
use super::output::{describe_counts, describe_receipt, escape_controls};

/// Review the erasures that callers asked for during a call
#[derive(clap::Args)]
pub struct Requests {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    reference: ReferenceFlag,
    #[command(flatten)]
    tenant: TenantFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the pending requests, oldest first. This is the default
    List,
    /// Erase the request's caller, or the person that the flags name, and keep them from being remembered again
    Approve {
        /// The request's id
        id: String,
        #[command(flatten)]
        caller: CallerFlags,
        /// Erase everyone who shares the number or address
        #[arg(long)]
        all_matches: bool,
    },
    /// Close a request, and erase nobody
    Reject {
        /// The request's id
        id: String,
    },
}

impl Requests {
    pub async fn run(self) -> anyhow::Result<()> {
        let services = self.reference.apply(self.tenant.open().await?)?;
        let outcome = match self.action.unwrap_or(Action::List) {
            Action::List => return list(&services).await,
            Action::Approve { id, caller, all_matches } => {
                let caller = caller.is_given().then(|| caller.identity(&services)).transpose()?;
                match services.privacy.approve_erasure_request(id.trim(), caller, Matches::all_if(all_matches)).await? {
                    (_, Some(erasure)) => {
                        format!("Erased {}; {}", describe_counts(erasure.counts), describe_receipt(&erasure))
                    }
                    (_, None) => "The request was already approved.".to_owned(),
                }
            }
            Action::Reject { id } => {
                services.privacy.reject_erasure_request(id.trim()).await?;
                "Rejected. Nobody was erased.".to_owned()
            }
        };
        Ok(writeln!(std::io::stdout(), "{outcome}")?)
    }
}

async fn list(services: &Services) -> anyhow::Result<()> {
    let mut next_token = Some(String::new());
    while let Some(token) = next_token {
        let page = PageRequest { size: usize::MAX, token: &token };
        let page = services.privacy.list_erasure_requests(ErasureRequestState::Pending, page).await?;
        if page.items.is_empty() && token.is_empty() {
            eprintln!("No request is pending.");
        }
        page.items
            .into_iter()
            .flat_map(lines)
            .try_for_each(|line| writeln!(std::io::stdout(), "{}", escape_controls(&line)))?;
        next_token = page.next_token;
    }
    Ok(())
}

fn lines(request: ErasureRequest) -> impl Iterator<Item = String> {
    let Identity { phone, customer_id, email, profile_id } = request.caller;
    let details = [
        ("call", Some(request.call_id)),
        ("said", request.words),
        ("name given", request.name),
        ("phone", phone),
        ("customer id", customer_id),
        ("email", email),
        ("profile", profile_id),
    ];
    let heading = format!("{}  {:.0}  {}", request.id, request.requested_at, request.reason);
    std::iter::once(heading)
        .chain(details.into_iter().filter_map(|(name, value)| Some(format!("  {name}: {}", value?))))
}
