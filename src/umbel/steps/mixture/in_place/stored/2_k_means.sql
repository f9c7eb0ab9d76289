-- The best of several k-means runs on a few standardised points: each one's cluster, from 1.
CREATE OR REPLACE FUNCTION @schema@.umbel__k_means(points float8[], k int, seed int) RETURNS int[]
LANGUAGE plpgsql IMMUTABLE AS $body$
DECLARE
    n int := array_length(points, 1);
    d int := array_length(points, 2);
    centres float8[];
    sums float8[];
    sizes int[];
    nearest float8[];
    labels int[];
    best int[];
    lowest float8 := 'Infinity';
    spread float8;
    before float8;
    square float8;
    chosen int;
BEGIN
    FOR run IN 1..greatest(2, least(10, 300 / (k * d))) LOOP
        centres := array_fill(0::float8, ARRAY[k, d]);
        nearest := array_fill(1e100::float8, ARRAY[n]);
        labels := array_fill(1, ARRAY[n]);
        before := 'Infinity';
        FOR round IN 0..20 LOOP
            FOR c IN 1..k LOOP
                IF round = 0 THEN  -- k-means++, with a hash for a die: random() would disturb the session's own.
                    SELECT i INTO chosen FROM unnest(nearest) WITH ORDINALITY AS each(gap, i)
                    ORDER BY gap / ln((('x' || left(md5(concat_ws(':', seed, run, c, i)), 8))::bit(32)::bigint + 0.5) / 2 ^ 32), i
                    LIMIT 1;
                    FOR j IN 1..d LOOP
                        centres[c][j] := points[chosen][j];
                    END LOOP;
                END IF;
                FOR i IN 1..n LOOP
                    square := 0;
                    FOR j IN 1..d LOOP
                        square := square + (points[i][j] - centres[c][j]) ^ 2;
                    END LOOP;
                    IF c = 1 OR square < nearest[i] THEN
                        nearest[i] := square;
                        labels[i] := c;
                    END IF;
                END LOOP;
            END LOOP;
            spread := (SELECT sum(gap) FROM unnest(nearest) AS gap);
            EXIT WHEN spread >= 0.999 * before;
            before := spread;
            sums := array_fill(0::float8, ARRAY[k, d]);
            sizes := array_fill(0, ARRAY[k]);
            FOR i IN 1..n LOOP
                sizes[labels[i]] := sizes[labels[i]] + 1;
                FOR j IN 1..d LOOP
                    sums[labels[i]][j] := sums[labels[i]][j] + points[i][j];
                    centres[labels[i]][j] := sums[labels[i]][j] / sizes[labels[i]];
                END LOOP;
            END LOOP;
        END LOOP;
        IF spread < lowest THEN
            lowest := spread;
            best := labels;
        END IF;
    END LOOP;
    RETURN best;
END $body$;
