//! What a database must be like, checked at the start so that the message can give the fix.

use super::error::unavailable;
use super::session::Session;
use crate::storage::schema::TABLES;
use crate::storage::{Result, statement};

const FACTS: &str = "
    SELECT current_setting('server_encoding'), quote_ident(current_database()),
        quote_ident(current_user), quote_ident(coalesce(current_schema(), 'public')),
        coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)::int::int8,
        (to_regclass('meta') IS NOT NULL)::int::int8, (to_regclass(?1) IS NOT NULL)::int::int8";

/// Only a cluster has this table. It is made after the others, and version 0.1.0 didn't make it.
const LAST_TABLE: &str = "uninterrupted";

const FORBIDDEN_TABLES: &str = "
    SELECT string_agg(DISTINCT name, ', ')
    FROM unnest(string_to_array(?1, ' ')) AS name,
        unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS privilege
    WHERE NOT has_table_privilege(to_regclass(name), privilege)";

/// Returns whether the tables have been made.
pub async fn check(session: &mut Session) -> Result<bool> {
    let tables = format!("{} {LAST_TABLE}", TABLES.join(" "));
    let reads = vec![statement!(FACTS, LAST_TABLE), statement!(FORBIDDEN_TABLES, tables)];
    let mut rows = session.read(reads).await?.into_iter().flatten();
    let (Some(mut facts), Some(mut forbidden)) = (rows.next(), rows.next()) else {
        return Err(unavailable("the server doesn't describe its database"));
    };
    let [encoding, database, user, schema]: [String; 4] =
        [facts.take()?, facts.take()?, facts.take()?, facts.take()?];
    let [may_create, has_tables, has_last_table]: [bool; 3] =
        [facts.take()?, facts.take()?, facts.take()?];

    // SQL_ASCII stores the bytes that it is given, so it holds any text too.
    if !matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
        return Err(unavailable(format!(
            "the database {database} has the encoding {encoding}, which can't hold all text. Use \
             a new one, and move any data there with pg_dump: CREATE DATABASE new_name OWNER \
             {user} ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0"
        )));
    }
    let lacks_right = |what: &str, grant: String| {
        Err(unavailable(format!(
            "the user {user} may not {what}. Run this in the database {database}, as an \
             administrator: GRANT {grant} TO {user}"
        )))
    };
    if !(may_create || has_tables && has_last_table) {
        return lacks_right("create tables", format!("USAGE, CREATE ON SCHEMA {schema}"));
    }
    if let Some(tables) = forbidden.take::<Option<String>>()? {
        return lacks_right(
            "use the tables",
            format!("SELECT, INSERT, UPDATE, DELETE ON {tables}"),
        );
    }
    Ok(has_tables)
}
