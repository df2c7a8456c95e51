//! CSV files, each of vertices or of edges.

mod column;
mod float_ids;
mod header;
mod row;
mod rows;

use anyhow::{Context, Result};
use header::Header;
use rows::Rows;

use super::{Elements, Emit, Input};

pub struct Table {
    rows: Rows,
    header: Header,
}

impl Table {
    pub fn new(input: Input) -> Self {
        Self { rows: Rows::new(input, Header::is_known), header: Header::default() }
    }
}

impl Elements for Table {
    fn start(&mut self) -> Result<bool> {
        let (names, _) = self.rows.next()?.context("the file has no header")?;
        self.header = Header::parse(names)?;
        float_ids::mark(&mut self.header.columns, &self.rows.take_preview());
        Ok(self.header.is_of_edges)
    }

    fn read(&mut self, emit: &mut Emit) -> Result<()> {
        while let Some((cells, line)) = self.rows.next()? {
            emit(row::element(&self.header, cells)?, line)?;
        }
        Ok(())
    }

    fn line(&self) -> usize {
        self.rows.line()
    }
}
