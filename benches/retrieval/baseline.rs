//! What PostgreSQL and pgvector give without n0, on a copy of the store's chunks with a stored `tsvector` and a GIN index.

use std::time::Duration;

use n0_pool::Postgres;
use n0_pool::postgres::tokio_postgres::types::ToSql;

use crate::corpus::Item;
use crate::{Result, TENANT};

/// Any term may match, and a repeated one counts again. Each row's vector is first cut down to the question's lexemes.
const BM25: &str = "
    WITH terms AS (SELECT lexeme, cardinality(positions) AS repeats FROM unnest(to_tsvector('english', $1))),
    found AS (
        SELECT id, length, lexeme, cardinality(positions) AS tf
        FROM plain, unnest(ts_filter(setweight(words, 'A', ARRAY(SELECT lexeme FROM terms)), '{a}'))
        WHERE words @@ (SELECT string_agg(array_to_tsvector(ARRAY[lexeme])::text, ' | ')::tsquery FROM terms)
    ),
    weights AS (
        SELECT lexeme, mean, repeats * ln(1 + (chunks - df + 0.5) / (df + 0.5)) AS weight
        FROM (SELECT lexeme, count(*)::float8 AS df FROM found GROUP BY lexeme) f JOIN terms USING (lexeme), totals
    )
    SELECT id FROM found JOIN weights USING (lexeme) GROUP BY id
    ORDER BY sum(weight * tf * 2.2::float8 / (tf + 1.2::float8 * (0.25::float8 + 0.75::float8 * length / mean))) DESC, id
    LIMIT 10";

/// The usual hybrid recipe for pgvector: twenty by distance, twenty that hold every word, and RRF with k = 60.
const RECIPE: &str = "
    WITH ranks AS (
        (SELECT document AS id, rank() OVER (ORDER BY embedding <=> $2::real[]::vector) FROM n0.docs_chunks
         ORDER BY embedding <=> $2::real[]::vector LIMIT 20)
        UNION ALL
        (SELECT id, rank() OVER (ORDER BY ts_rank_cd(words, query) DESC) FROM plain, plainto_tsquery('english', $1) query
         WHERE words @@ query ORDER BY 2 LIMIT 20)
    )
    SELECT id FROM ranks GROUP BY id ORDER BY sum(1.0 / (60 + rank)) DESC, id LIMIT 10";

pub(crate) struct Baseline(Postgres);

impl Baseline {
    pub(crate) async fn load(postgres: &Postgres) -> Result<Self> {
        let load = format!(
            "DROP TABLE IF EXISTS plain, totals;
            CREATE TABLE plain AS SELECT document AS id, words, (SELECT sum(cardinality(positions)) FROM unnest(words)) AS length
            FROM n0.docs_chunks, to_tsvector('english', content) words WHERE tenant = '{TENANT}';
            CREATE TABLE totals AS SELECT count(*)::float8 AS chunks, avg(length)::float8 AS mean FROM plain;
            CREATE INDEX ON plain USING gin (words); ANALYZE plain, totals"
        );
        let transaction = postgres.read_write(TENANT).statement_timeout(Duration::from_secs(3_600));
        transaction.run(|sql| async move { Ok(sql.client().batch_execute(&load).await?) }).await?;
        Ok(Self(postgres.clone()))
    }

    pub(crate) async fn bm25(&self, query: &Item) -> Result<Vec<String>> {
        self.ids(BM25, &[&query.text]).await
    }

    pub(crate) async fn recipe(&self, query: &Item) -> Result<Vec<String>> {
        self.ids(RECIPE, &[&query.text, &query.vector]).await
    }

    async fn ids(&self, select: &str, params: &[&(dyn ToSql + Sync)]) -> Result<Vec<String>> {
        let transaction = self.0.read_only(TENANT).statement_timeout(Duration::from_secs(600));
        let transaction = transaction.settings([("jit", "off"), ("work_mem", "256MB")]);
        let rows = transaction.run(|sql| async move { Ok(sql.query(select, params).await?) }).await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }
}
