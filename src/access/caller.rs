//! What a credential grants, and what a route needs.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use graphfeed_actors::Closing;
use graphfeed_actors::graph::Text;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::clock::unix_time;
use super::session::Session;
use crate::audit::{Lanes, Profile};
use crate::config::Access;
use crate::problem::{Problem, Result};

pub const ACCESS_ENDED: Closing = Closing {
    title: "Unauthorized",
    status: 401,
    detail: "The stream's credential has expired or was removed.",
};

pub const SIGNED_OUT: Closing =
    Closing { title: "Unauthorized", status: 401, detail: "The stream's session was signed out." };

/// What a route asks of its caller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    Nothing,
    /// Any valid credential.
    Credential,
    /// This access. The route itself limits what it shows to the caller's scope.
    Level(Access),
    /// This access, with the route's namespace in scope.
    Namespace(Access),
    /// Read access to the route's namespace, or a view token for it.
    View,
    /// Admin of every namespace.
    Operator,
}

impl Need {
    /// Whether the route is about one namespace.
    pub fn is_of_namespace(self) -> bool {
        matches!(self, Self::Namespace(_) | Self::View)
    }
}

#[derive(Clone)]
pub struct Caller {
    pub(super) grant: Arc<Grant>,
    /// Set if the caller sent a cookie. Such a caller may only read.
    pub(super) session: Option<Arc<Session>>,
    /// Set if that cookie is for one namespace.
    pub(super) only_namespace: Option<Text>,
}

/// What a credential allows.
#[derive(Serialize, Deserialize)]
pub(super) struct Grant {
    #[serde(skip)]
    pub proof: Proof,
    /// The audit log's `credential`.
    pub credential: Option<Text>,
    pub label: Option<String>,
    pub access: Option<Access>,
    pub namespaces: Vec<String>,
    pub profiles: Vec<String>,
    /// `Security.ApiKey`, or no authentication at all.
    pub opens_everything: bool,
    /// Set for a view token, which has no `access`.
    #[serde(skip)]
    pub view: Option<GrantedView>,
}

/// The one view that a token opens.
pub(super) struct GrantedView {
    pub query: Option<String>,
    /// As JSON.
    pub params: String,
}

/// How the caller got its grant. `Policy::renew` checks by this whether the grant is still valid.
#[derive(Clone, Copy, Default)]
pub(super) enum Proof {
    #[default]
    AuthenticationIsOff,
    Key {
        digest: [u8; 32],
    },
    Token {
        signer: [u8; 32],
        expires: u64,
    },
}

impl Grant {
    pub fn everything(proof: Proof, credential: Option<Text>, label: Option<String>) -> Self {
        let (access, all) = (Some(Access::Admin), vec!["*".to_owned()]);
        Self {
            proof,
            credential,
            label,
            access,
            namespaces: all.clone(),
            profiles: all,
            opens_everything: true,
            view: None,
        }
    }
}

impl Caller {
    /// Whoever calls while authentication is off.
    pub fn anyone() -> Self {
        static GRANT: LazyLock<Arc<Grant>> =
            LazyLock::new(|| Arc::new(Grant::everything(Proof::AuthenticationIsOff, None, None)));
        Self::of(GRANT.clone())
    }

    pub(super) fn of(grant: Arc<Grant>) -> Self {
        Self { grant, session: None, only_namespace: None }
    }

    pub fn is_session(&self) -> bool {
        self.session.is_some()
    }

    /// `namespace` matters only to [`Need::Namespace`].
    pub fn check(&self, need: Need, namespace: &str) -> Result<()> {
        if self.grant.view.is_some() && need != Need::View {
            return Err(Problem::forbidden("A view token opens only /view and /query."));
        }
        if let Some(only) = self
            .only_namespace
            .as_ref()
            .filter(|only| !need.is_of_namespace() || *only != namespace)
        {
            return Err(Problem::forbidden(format!(
                "This session opens only the namespace {only:?}."
            )));
        }
        match need {
            Need::Nothing | Need::Credential => Ok(()),
            Need::View if self.grant.view.is_some() && self.sees(namespace) => {
                let no_query =
                    || Problem::forbidden("A view token needs a `query` claim that is a text.");
                self.granted_view().map(drop).ok_or_else(no_query)
            }
            Need::View if self.sees(namespace) => self.check_level(Access::Read),
            Need::Level(access) => self.check_level(access),
            Need::Namespace(access) if self.sees(namespace) => self.check_level(access),
            Need::Namespace(_) | Need::View => Err(Problem::forbidden(format!(
                "The namespace {namespace:?} is outside this credential's scope."
            ))),
            Need::Operator if self.sees("*") => self.check_level(Access::Admin),
            Need::Operator => {
                Err(Problem::forbidden("This needs an admin of all namespaces (`*`)."))
            }
        }
    }

    pub fn check_may_sign_in(&self) -> Result<()> {
        match self.is_session() {
            true => {
                Err(Problem::forbidden("A session can't start another. Send the key or token."))
            }
            false => Ok(()),
        }
    }

    fn check_level(&self, needed: Access) -> Result<()> {
        use Access::{Admin, Peer, Read, Write};
        if self.is_session() && needed != Read {
            return Err(Problem::forbidden("A session cookie only reads. Send the key or token."));
        }
        match (self.grant.access, needed) {
            _ if self.grant.opens_everything => Ok(()),
            (Some(Read | Write | Admin), Read) | (Some(Write | Admin), Write) => Ok(()),
            (Some(Admin), Admin) | (Some(Peer), Peer) => Ok(()),
            _ => Err(Problem::forbidden(format!("This needs `{}` access.", needed.name()))),
        }
    }

    /// A view token's query, and its parameters as JSON.
    pub fn granted_view(&self) -> Option<(&str, &str)> {
        let view = self.grant.view.as_ref()?;
        Some((view.query.as_deref()?, &view.params))
    }

    pub fn check_may_choose_query(&self) -> Result<()> {
        match self.grant.view {
            None => Ok(()),
            Some(_) => {
                Err(Problem::forbidden("A view token has its own query and parameters. Send none."))
            }
        }
    }

    /// Whom a view token stands for. Tokens with no `sub` are told apart by their view.
    pub fn view_subject(&self) -> Option<Text> {
        let (query, params) = self.granted_view()?;
        let anonymous =
            || hex::encode(Sha256::new_with_prefix(query).chain_update(params).finalize());
        Some(self.grant.label.clone().unwrap_or_else(anonymous).into())
    }

    /// The names of the namespaces in its scope, or `None` if that is all of them.
    pub fn namespaces(&self) -> Option<&[String]> {
        (!self.sees("*")).then_some(&self.grant.namespaces)
    }

    pub fn sees(&self, namespace: &str) -> bool {
        includes(&self.grant.namespaces, namespace)
    }

    /// Listing subscribers is a read, so an admin may do it with a session cookie too.
    pub fn sees_subscribers(&self) -> bool {
        self.grant.access == Some(Access::Admin)
    }

    pub fn may_act_as(&self, profile: &str) -> bool {
        includes(&self.grant.profiles, profile)
    }

    /// The audit profile that the request acts as.
    pub fn profile(&self, lanes: &Lanes, named: Option<&str>) -> Result<Arc<Profile>> {
        let default = lanes.default_profile.as_deref().filter(|name| self.may_act_as(name));
        let name = match (named.or(default), &self.grant.profiles[..]) {
            (Some(name), _) => name,
            (None, []) => return Err(Problem::forbidden("This credential has no audit profile.")),
            (None, [only]) if only != "*" => only,
            (None, _) => {
                return Err(Problem::invalid(
                    "There is no default profile to use. Name an `agent_profile`.",
                ));
            }
        };
        if !self.may_act_as(name) {
            return Err(Problem::forbidden(format!(
                "The profile {name:?} is outside this credential's scope."
            )));
        }
        let unknown =
            || Problem::new(400, "Unknown agent profile", format!("There is no profile {name:?}."));
        lanes.profile(name).cloned().ok_or_else(unknown)
    }

    pub fn credential(&self) -> Option<Text> {
        self.grant.credential.clone()
    }

    pub fn label(&self) -> Option<String> {
        self.grant.label.clone()
    }

    pub fn access(&self) -> Option<Access> {
        self.grant.access
    }

    /// `None` if the credential doesn't expire.
    pub fn time_left(&self) -> Option<Duration> {
        let Proof::Token { expires, .. } = self.grant.proof else { return None };
        Some(Duration::from_secs(expires).saturating_sub(unix_time()))
    }
}

fn includes(scope: &[String], name: &str) -> bool {
    scope.iter().any(|entry| entry == "*" || entry == name)
}
