//! The graph of a load on views, and its queries.

use anyhow::Result;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::bench::graph_target::Builder;

/// The key that the commits set.
pub const SCORE: &str = "score";
const QUERY: &str = "MATCH (p:person)-[:memberOf]->(t:team {n: $team}) RETURN p{.n, .score}";

/// The teams of one namespace. Each of a plan's labels is the view of one team.
#[derive(Clone, Copy, Debug)]
pub struct Teams {
    /// How many there are. It must be at least the plan's labels.
    pub count: usize,
    /// The people in each. It must be at least the plan's batch.
    pub size: usize,
}

impl Teams {
    /// The people in a team, unless a commit changes more than that.
    pub const USUAL_SIZE: usize = 10;

    /// Returns the ids of the people, team after team. They start with no score.
    pub(in crate::bench) async fn create(&self, builder: &mut Builder<'_, '_>) -> Result<Vec<u32>> {
        let vertex = |label, n| json!({ "label": label, "properties": { "n": n } });
        let teams = builder.put("vertices", (0..self.count).map(|n| vertex("team", n))).await?;
        let people = (0..self.count * self.size).map(|n| vertex("person", n));
        let people = builder.put("vertices", people).await?;
        let memberships = people.iter().enumerate().map(|(n, person)| {
            let team = teams[n / self.size];
            json!({ "sourceVertex": person, "edgePropertyId": "memberOf", "targetVertex": team })
        });
        builder.put("edges", memberships).await?;
        Ok(people)
    }

    /// The path of one team's view, within its namespace.
    pub(in crate::bench) fn view(team: usize) -> String {
        let params = json!({ "team": team }).to_string();
        let [query, params] = [QUERY, &params].map(|it| utf8_percent_encode(it, NON_ALPHANUMERIC));
        format!("/view?query={query}&params={params}")
    }
}
