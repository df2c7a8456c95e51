//! GraphML's keys, which give each property its name, type and default.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use super::xml::Tag;
use crate::convert::quoted;
use crate::convert::value::{Kind, Value};
use crate::json;

pub struct Key {
    pub name: String,
    kind: Kind,
    /// APOC writes a list as JSON.
    is_list: bool,
}

/// The value of one `<data>` or `<default>`.
#[derive(Clone)]
pub struct Datum {
    pub key: Rc<Key>,
    /// The text itself if the key's values are texts, and otherwise JSON.
    content: String,
}

/// The keys of nodes, or those of edges. APOC gives one id to a key of each.
#[derive(Default)]
pub struct Keys {
    by_id: HashMap<String, Rc<Key>>,
    defaults: Vec<Datum>,
}

impl Keys {
    pub fn declare(&mut self, tag: &Tag, default: Option<&str>) -> Result<()> {
        let id = tag.need("id")?;
        let type_name = tag.get("attr.type").unwrap_or("string");
        let kind = Kind::named(type_name)
            .with_context(|| format!("{} is not a type of GraphML", quoted(type_name)))?;
        let name = tag.get("attr.name").unwrap_or(id).into();
        let key = Rc::new(Key { name, kind, is_list: tag.get("attr.list").is_some() });
        if let Some(default) = default {
            self.defaults.extend(Datum::read(key.clone(), default.into())?);
        }
        ensure!(
            self.by_id.insert(id.into(), key).is_none(),
            "the key {} is declared twice",
            quoted(id)
        );
        Ok(())
    }

    /// A key that isn't declared is a text of that name, since APOC leaves out some declarations.
    pub fn get(&self, id: &str) -> Rc<Key> {
        let undeclared = || Rc::new(Key { name: id.into(), kind: Kind::Text, is_list: false });
        self.by_id.get(id).cloned().unwrap_or_else(undeclared)
    }

    pub fn add_defaults(&self, data: &mut Vec<Datum>) {
        for default in &self.defaults {
            // By name, since NetworkX declares a name once for each type that its values have.
            if data.iter().all(|datum| datum.key.name != default.key.name) {
                data.push(default.clone());
            }
        }
    }
}

impl Key {
    fn is_text(&self) -> bool {
        self.kind == Kind::Text && !self.is_list
    }

    fn json(&self, text: &str) -> Result<String> {
        if self.is_list {
            let list = json::Value::parse(text).ok().filter(|it| it.as_str().starts_with('['));
            let list = list.with_context(|| format!("{} is not a JSON array", quoted(text)))?;
            return Ok(list.as_str().into());
        }
        Ok(self.kind.read(text)?.into_json().into())
    }
}

impl Datum {
    /// An empty value is absent, unless it is a text.
    pub fn read(key: Rc<Key>, text: String) -> Result<Option<Self>> {
        let content = match key.is_text() {
            true => text,
            false if text.trim().is_empty() => return Ok(None),
            false => key.json(&text).with_context(|| format!("key {}", quoted(&key.name)))?,
        };
        Ok(Some(Self { key, content }))
    }

    pub fn value(&self) -> Value<'_> {
        let content = self.content.as_str();
        if self.key.is_text() { Value::Text(content) } else { Value::Json(content.into()) }
    }
}
