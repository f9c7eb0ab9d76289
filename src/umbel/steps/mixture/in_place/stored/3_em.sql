-- A Gaussian mixture by EM, with one aggregate query for each iteration. Being STABLE, it sees one snapshot.
CREATE OR REPLACE FUNCTION @schema@.umbel_em(
    source text,
    column_names text[],
    k int,
    covariance_type text DEFAULT 'full',
    max_iter int DEFAULT 100,
    tol float8 DEFAULT 1e-4,
    seed int DEFAULT 0,
    weight_column text DEFAULT NULL,
    weights_init float8[] DEFAULT NULL,
    means_init float8[] DEFAULT NULL,
    covariances_init float8[] DEFAULT NULL
) RETURNS TABLE (
    cluster int, weight float8, means float8[], covariance float8[], columns text[], log_likelihood float8,
    iterations int, converged boolean
)
LANGUAGE plpgsql STABLE SET jit = off AS $body$
#variable_conflict use_variable
DECLARE
    relation regclass := @schema@.umbel__table(source);
    d int := coalesce(cardinality(column_names), 0);
    rows text;
    size bigint;
    faults bigint;
    centre float8[];
    spread float8[];
    points float8[];
    labels int[];
    -- The mixture, for each component in turn. Covariances are flat, row after row.
    w float8[] := weights_init;
    mu float8[] := ARRAY(SELECT unnest(means_init));
    sigma float8[] := ARRAY(SELECT unnest(covariances_init));
    own float8[];
    pooled float8[];
    densities text[];
    gaps text;
    products text;
    found record;
    total float8;
    before float8 := '-Infinity';
    at int;
BEGIN
    IF d NOT BETWEEN 1 AND 50 OR k IS NULL OR k NOT BETWEEN 1 AND 200 OR NOT coalesce(max_iter, 0) >= 1 THEN
        RAISE 'umbel_em takes 1 to 50 columns, k from 1 to 200, and a max_iter of 1 or more.';
    ELSIF coalesce(covariance_type, '') NOT IN ('full', 'tied', 'diag', 'spherical') THEN
        RAISE 'covariance_type is full, tied, diag or spherical.';
    ELSIF (cardinality(w), cardinality(mu), cardinality(sigma)) IS DISTINCT FROM (k, k * d, k * d * d)
        AND num_nonnulls(weights_init, means_init, covariances_init) > 0 THEN
        RAISE 'A start has weights_init, means_init and covariances_init, for % components of % columns.', k, d;
    END IF;
    SELECT format('SELECT %s, %s AS w FROM %s AS t',
        string_agg(format('%s AS x%s', @schema@.umbel__number(relation, name), j), ', ' ORDER BY j),
        CASE WHEN weight_column IS NULL THEN '1::float8' ELSE @schema@.umbel__number(relation, weight_column) END, relation)
    INTO rows FROM unnest(column_names) WITH ORDINALITY AS each(name, j);

    EXECUTE format('SELECT count(*), count(*) FILTER (WHERE (w >= 0 AND w < 1e100 AND %s) IS NOT TRUE) FROM (%s) AS s',
        (SELECT string_agg(format('abs(x%s) < 1e100', j), ' AND ') FROM generate_series(1, d) AS j), rows) INTO size, faults;
    IF faults > 0 THEN
        RAISE '% rows of % have a blank, NaN or infinite value, or a negative weight.', faults, relation
            USING ERRCODE = 'null_value_not_allowed',
            HINT = 'umbel_em takes complete rows: give it a view of those. The umbel command takes blanks.';
    END IF;
    rows := format('SELECT * FROM (%s) AS s WHERE w > 0', rows);
    EXECUTE format('SELECT count(*), sum(w), ARRAY[%s], ARRAY[%s] FROM (%s) AS s',
        (SELECT string_agg(format('avg(x%s)', j), ', ' ORDER BY j) FROM generate_series(1, d) AS j),
        (SELECT string_agg(format('coalesce(nullif(stddev_pop(x%s), 0), 1)', j), ', ' ORDER BY j) FROM generate_series(1, d) AS j),
        rows) INTO size, total, centre, spread;
    IF size < k THEN
        RAISE 'Cannot form % clusters from % rows.', k, size;
    END IF;

    IF w IS NULL THEN  -- The start: k-means on a sample that the rows' own content picks, with round components.
        EXECUTE format('SELECT array_agg(point) FROM (SELECT ARRAY[%s] AS point FROM (%s) AS s
                ORDER BY md5(s::text || $1) LIMIT $2) AS sampled',
            (SELECT string_agg(format('(x%s - %s) / %s', j, @schema@.umbel__literal(centre[j]),
                @schema@.umbel__literal(spread[j])), ', ' ORDER BY j) FROM generate_series(1, d) AS j), rows)
        INTO points USING coalesce(seed, 0)::text, greatest(600, 20 * k);
        labels := @schema@.umbel__k_means(points, k, seed);
        w := ARRAY(SELECT count(*)::float8 / cardinality(labels) FROM unnest(labels) AS label GROUP BY label ORDER BY label);
        IF cardinality(w) < k THEN
            RAISE 'Cannot form % clusters: the sample has only % distinct rows.', k, cardinality(w);
        END IF;
        SELECT array_agg(centre[j] + spread[j] * mean ORDER BY label, j), array_agg(variance ORDER BY label, j) INTO mu, own
        FROM (SELECT labels[i] AS label, j, avg(points[i][j]) AS mean, var_pop(points[i][j]) + 0.01 AS variance
              FROM generate_subscripts(labels, 1) AS i, generate_series(1, d) AS j GROUP BY 1, 2) AS parts;
        sigma := ARRAY(SELECT (i = j)::int * own[c * d + i] * spread[i] ^ 2
            FROM generate_series(0, k - 1) AS c, generate_series(1, d) AS i, generate_series(1, d) AS j ORDER BY c, i, j);
    END IF;

    SELECT string_agg(format('x%s - $1[(c - 1) * %s + %1$s] AS d%1$s', j, d), ', ') INTO gaps FROM generate_series(1, d) AS j;
    SELECT string_agg(term, ', ' ORDER BY i, j) INTO products FROM (
        SELECT 0 AS i, j, format('sum(r * d%s)', j) AS term FROM generate_series(1, d) AS j UNION ALL
        SELECT i, j, format('sum(r * d%s * d%s)', i, j) FROM generate_series(1, d) AS i, generate_series(1, i) AS j) AS terms;
    converged := false;
    FOR iteration IN 1..max_iter LOOP
        densities := ARRAY(SELECT @schema@.umbel__log_density(w[c], mu[(c - 1) * d + 1:c * d],
            ARRAY(SELECT sigma[((c - 1) * d + i - 1) * d + 1:((c - 1) * d + i) * d] FROM generate_series(1, d) AS i ORDER BY i))
            FROM generate_series(1, k) AS c ORDER BY c);
        own := mu;
        w := array_fill(1e-12::float8, ARRAY[k]);
        pooled := array_fill(0::float8, ARRAY[d * d]);
        log_likelihood := 0;
        FOR found IN EXECUTE format($$SELECT * FROM (SELECT c, sum(r) AS mass, sum(r * score) AS score, ARRAY[%s] AS sums
                FROM (SELECT c, w * shares[c] / whole AS r, top + ln(whole) AS score, %s
                      FROM (%s) AS s CROSS JOIN generate_series(1, %s) AS c WHERE shares[c] > 0 OFFSET '0') AS s
                GROUP BY c) AS s ORDER BY c$$, products, gaps, @schema@.umbel__with_shares(rows, densities), k) USING own
        LOOP
            log_likelihood := log_likelihood + found.score;
            w[found.c] := found.mass / total;
            FOR i IN 1..d LOOP
                mu[(found.c - 1) * d + i] := own[(found.c - 1) * d + i] + found.sums[i] / found.mass;
                FOR j IN 1..d LOOP
                    at := ((found.c - 1) * d + i - 1) * d + j;
                    sigma[at] := found.sums[d + greatest(i, j) * (greatest(i, j) - 1) / 2 + least(i, j)] / found.mass
                        - found.sums[i] / found.mass * (found.sums[j] / found.mass)
                        + (i = j)::int * 1e-10 * spread[i] ^ 2;  -- So that no component shrinks to a point.
                    pooled[(i - 1) * d + j] := pooled[(i - 1) * d + j] + w[found.c] * sigma[at];
                END LOOP;
            END LOOP;
        END LOOP;
        sigma := ARRAY(SELECT CASE covariance_type
                WHEN 'full' THEN sigma[(c * d + i - 1) * d + j]
                WHEN 'tied' THEN pooled[(i - 1) * d + j]
                WHEN 'diag' THEN (i = j)::int * sigma[(c * d + i - 1) * d + j]
                ELSE (i = j)::int * (SELECT avg(sigma[(c * d + m - 1) * d + m]) FROM generate_series(1, d) AS m) END
            FROM generate_series(0, k - 1) AS c, generate_series(1, d) AS i, generate_series(1, d) AS j ORDER BY c, i, j);
        iterations := iteration;
        converged := abs(log_likelihood / total - before) < tol;
        EXIT WHEN converged;
        before := log_likelihood / total;
    END LOOP;

    RETURN QUERY SELECT (row_number() OVER (ORDER BY w[c] DESC, c))::int, w[c], ARRAY(SELECT unnest(mu[(c - 1) * d + 1:c * d])),
        ARRAY(SELECT sigma[((c - 1) * d + i - 1) * d + 1:((c - 1) * d + i) * d] FROM generate_series(1, d) AS i ORDER BY i),
        column_names, log_likelihood, iterations, converged
    FROM generate_series(1, k) AS c ORDER BY 1;
END $body$;

-- Labels a table's rows by a model: a table that was made from what umbel_em returns.
CREATE OR REPLACE FUNCTION @schema@.umbel_assign(source text, key_column text, model text)
RETURNS TABLE (key text, cluster int, probability float8)
LANGUAGE plpgsql STABLE SET jit = off AS $body$
DECLARE
    relation regclass := @schema@.umbel__table(source);
    names text[];
    clusters int[];
    densities text[];
    rows text;
BEGIN
    EXECUTE format($$SELECT min(columns), array_agg(cluster ORDER BY cluster),
        array_agg(@schema@.umbel__log_density(weight, means, covariance) ORDER BY cluster) FROM %s$$,
        @schema@.umbel__table(model)) INTO names, clusters, densities;
    IF names IS NULL THEN
        RAISE 'The model % has no rows.', quote_literal(model);
    END IF;
    SELECT format('SELECT t.%I::text AS key, %s FROM %s AS t', key_column, string_agg(format(
        'CASE WHEN abs(%1$s) < 1e100 THEN %1$s END AS x%2$s', @schema@.umbel__number(relation, name), j), ', '), relation)
    INTO rows FROM unnest(names) WITH ORDINALITY AS each(name, j);
    -- The likeliest component has a share of exactly 1. A row with a blank has no top, and gets no cluster.
    RETURN QUERY EXECUTE format('SELECT key, $1[array_position(shares, 1)], 1 / nullif(whole, 0) FROM (%s) AS s',
        @schema@.umbel__with_shares(rows, densities)) USING clusters;
END $body$;
