//! Takes the indexes that the planner may not use out of a catalog. A query that names one in `USE INDEX` is an error.

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, Result};
use n0_core::{Catalog, Name};

const UNKNOWN_COLUMN: u16 = 1054;

pub(super) async fn remove_unusable(conn: &mut Conn, catalog: &mut Catalog, is_mariadb: bool) -> Result<()> {
    let unusable = if is_mariadb { "ignored = 'YES'" } else { "is_visible = 'NO'" };
    let sql = format!("SELECT DISTINCT table_schema, table_name, index_name FROM statistics WHERE {unusable}");
    let found: Vec<(String, String, String)> = match conn.query(sql).await {
        // Before 10.6, MariaDB has no such indexes.
        Err(Error::Server(error)) if error.code == UNKNOWN_COLUMN => Vec::new(),
        outcome => outcome?,
    };
    for (schema, table, index) in found {
        let name = Name::new(schema, table);
        for table in catalog.tables.iter_mut().filter(|table| table.name == name) {
            table.indexes.retain(|own| own.name.as_ref() != Some(&index));
        }
    }
    Ok(())
}
