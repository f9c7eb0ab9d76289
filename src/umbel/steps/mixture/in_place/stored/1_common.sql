-- What every algorithm may use. A name with two underscores is not for users.

CREATE OR REPLACE FUNCTION @schema@.umbel__table(name text) RETURNS regclass
LANGUAGE plpgsql STABLE AS $body$
DECLARE
    found regclass := to_regclass(quote_ident(name));
BEGIN
    IF found IS NULL THEN
        BEGIN
            found := coalesce(to_regclass(name),
                to_regclass(quote_ident(split_part(name, '.', 1)) || '.' || quote_ident(split_part(name, '.', 2))));
        EXCEPTION WHEN invalid_name OR syntax_error OR feature_not_supported THEN
            found := NULL;
        END;
    END IF;
    IF found IS NULL THEN
        RAISE 'There is no table %.', quote_literal(name) USING ERRCODE = 'undefined_table';
    END IF;
    RETURN found;
END $body$;

-- The SQL for a column of the table t, as a double.
CREATE OR REPLACE FUNCTION @schema@.umbel__number(source regclass, name text) RETURNS text
LANGUAGE plpgsql STABLE AS $body$
DECLARE
    kind record;
BEGIN
    SELECT t.typcategory, t.oid, t.oid::regtype::text AS title INTO kind
    FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
    WHERE a.attrelid = source AND a.attname = name AND a.attnum > 0 AND NOT a.attisdropped;
    IF NOT FOUND THEN
        RAISE '% has no column %.', source, quote_nullable(name) USING ERRCODE = 'undefined_column';
    ELSIF kind.typcategory <> 'N' THEN
        RAISE 'Column % holds %, and only numbers will do. The umbel command takes categories and dates.',
            quote_literal(name), kind.title USING ERRCODE = 'datatype_mismatch';
    END IF;
    RETURN format(CASE WHEN kind.oid = 'real'::regtype THEN 't.%I::text::float8' WHEN kind.oid = 'money'::regtype
        THEN 't.%I::numeric::float8' ELSE 't.%I::float8' END, name);
END $body$;

CREATE OR REPLACE FUNCTION @schema@.umbel__literal(value float8) RETURNS text
LANGUAGE sql IMMUTABLE SET extra_float_digits = 3 AS $body$ SELECT quote_literal(value::text) || '::float8' $body$;

-- The SQL for the log of a weight times a Gaussian density, over the columns x1, x2...
CREATE OR REPLACE FUNCTION @schema@.umbel__log_density(weight float8, mean float8[], covariance float8[]) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $body$
DECLARE
    d int := cardinality(mean);
    factor float8[] := array_fill(0::float8, ARRAY[d, d]);
    inverse float8[] := factor;
    constant float8 := ln(weight) - d * ln(2 * pi()) / 2;
    squares text[] := '{}';
    terms text[];
    rest float8;
BEGIN
    FOR i IN 1..d LOOP  -- Cholesky's factor and its inverse, a row at a time.
        FOR j IN 1..i LOOP
            rest := covariance[i][j];
            FOR m IN 1..j - 1 LOOP
                rest := rest - factor[i][m] * factor[j][m];
            END LOOP;
            IF i = j AND NOT rest > 0 THEN
                RAISE 'A covariance is not positive definite.' USING ERRCODE = 'data_exception';
            END IF;
            factor[i][j] := CASE WHEN i = j THEN sqrt(rest) ELSE rest / factor[j][j] END;
        END LOOP;
        constant := constant - ln(factor[i][i]);
        terms := '{}';
        FOR j IN 1..i LOOP
            rest := (i = j)::int;
            FOR m IN j..i - 1 LOOP
                rest := rest - factor[i][m] * inverse[m][j];
            END LOOP;
            inverse[i][j] := rest / factor[i][i];
            IF abs(rest) * sqrt(covariance[j][j]) > 1e-30 * factor[i][i] THEN  -- An underflow would be an error.
                terms := terms || format('%s * (x%s - %s)',
                    @schema@.umbel__literal(inverse[i][j]), j, @schema@.umbel__literal(mean[j]));
            END IF;
        END LOOP;
        squares := squares || format('(%s) ^ 2', array_to_string(terms, ' + '));
    END LOOP;
    RETURN format('%s - 0.5::float8 * (%s)', @schema@.umbel__literal(constant), array_to_string(squares, ' + '));
END $body$;

-- Adds to each row its components' shares, the log of their unit (top), and their sum (whole).
CREATE OR REPLACE FUNCTION @schema@.umbel__with_shares(rows text, log_densities text[]) RETURNS text
LANGUAGE sql IMMUTABLE AS $body$
    SELECT format($$SELECT *, %s AS whole FROM (SELECT *, ARRAY[%s] AS shares FROM (SELECT *, greatest(%s) AS top
            FROM (SELECT *, %s FROM (%s OFFSET '0') AS s0 OFFSET '0') AS s1 OFFSET '0') AS s2 OFFSET '0') AS s3 OFFSET '0'$$,
        string_agg(format('shares[%s]', c), ' + ' ORDER BY c),
        string_agg(format('CASE WHEN l%1$s - top > -50 THEN exp(l%1$s - top) ELSE 0 END', c), ', ' ORDER BY c),
        string_agg('l' || c, ', ' ORDER BY c),
        string_agg(format('%s AS l%s', density, c), ', ' ORDER BY c),
        rows)
    FROM unnest(log_densities) WITH ORDINALITY AS each(density, c)
$body$;
