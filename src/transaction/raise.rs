//! The one change that is made to a row which is not ours: numbers in it go up, and an undo puts them back.

use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, params_from_iter};
use serde::{Deserialize, Serialize};

use super::databases::quoted;
use crate::storage::plan::{Raise, Selection};
use crate::storage::sqlite;

/// A [`Raise`] that was made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Raised {
    row: Selection,
    columns: Vec<String>,
    before: Vec<i64>,
    after: Vec<i64>,
}

impl Raised {
    pub fn make(connection: &Connection, Raise { row, values }: Raise) -> rusqlite::Result<Self> {
        let present = sqlite::columns(connection, &row.table)?;
        let mut raised = Self {
            row,
            columns: Vec::new(),
            before: Vec::new(),
            after: Vec::new(),
        };
        let Selection {
            table, filter, key, ..
        } = &raised.row;
        for (column, value) in values {
            if !present.iter().any(|name| name == column) {
                continue;
            }
            let query = format!(
                "SELECT {} FROM {} WHERE {filter}",
                quoted(column),
                quoted(table)
            );
            let current = connection.query_row(&query, [key], |row| row.get(0));
            if let Some(Value::Integer(current)) = current.optional()?
                && current < value
            {
                raised.columns.push(column.into());
                raised.before.push(current);
                raised.after.push(value);
            }
        }
        raised.change(connection, &raised.before, &raised.after)?;
        Ok(raised)
    }

    /// Does nothing if the numbers have moved on since.
    pub fn reverse(&self, connection: &Connection) -> rusqlite::Result<()> {
        self.change(connection, &self.after, &self.before)
    }

    /// In one statement, since a trigger may derive one of the columns from another that changes alone.
    fn change(&self, connection: &Connection, from: &[i64], to: &[i64]) -> rusqlite::Result<()> {
        if self.columns.is_empty() {
            return Ok(());
        }
        let columns = Vec::from_iter(self.columns.iter().map(|name| quoted(name))).join(",");
        let list = |numbers: &[i64]| Vec::from_iter(numbers.iter().map(i64::to_string)).join(",");
        let statement = format!(
            "UPDATE {} SET ({columns}) = ({}) WHERE ({}) AND ({columns}) = ({})",
            quoted(&self.row.table),
            list(to),
            self.row.filter,
            list(from),
        );
        connection
            .execute(&statement, params_from_iter([&self.row.key]))
            .map(drop)
    }
}
