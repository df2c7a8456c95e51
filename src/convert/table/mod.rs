//! CSV files, each of vertices or of edges.

mod column;
mod float_ids;
mod header;
mod row;
mod rows;

use anyhow::{Context, Result};
use float_ids::FloatIds;
use header::Header;
use rows::Rows;

use super::{Elements, Emit, Input};

pub struct Table {
    rows: Rows,
    header: Header,
    float_ids: Option<FloatIds>,
}

impl Table {
    pub fn new(input: Input) -> Self {
        Self {
            rows: Rows::new(input, Header::is_known),
            header: Header::default(),
            float_ids: None,
        }
    }
}

impl Elements for Table {
    fn start(&mut self) -> Result<bool> {
        let (names, _) = self.rows.next()?.context("the file has no header")?;
        self.header = Header::parse(names)?;
        self.float_ids = FloatIds::detect(&mut self.header.columns, &self.rows.take_preview());
        Ok(self.header.is_of_edges)
    }

    fn read(&mut self, emit: &mut Emit) -> Result<()> {
        while let Some((cells, line)) = self.rows.next()? {
            if let Some(float_ids) = &self.float_ids {
                float_ids.check(&self.header.columns, cells)?;
            }
            emit(row::element(&self.header, cells)?, line)?;
        }
        Ok(())
    }

    fn line(&self) -> usize {
        self.rows.line()
    }
}
