// One query on each line. compare.py has the parameters.

// Vertices and edges
MATCH (v) RETURN v
MATCH (v:person) RETURN v
MATCH (v:person|city {active: true}) RETURN v
MATCH (v {age: $age, active: false}) RETURN v
MATCH ()-[r]->() RETURN r
MATCH (a:person)-[r:knows]->(b:team) RETURN a, r, b
MATCH (a:city)<-[r:knows|likes {weight: 2}]-(b) RETURN r, b
MATCH (a {age: 7})-[r:likes]-(b) RETURN r, b
MATCH (a:team)-->(b:city)<--(c:person) RETURN b
MATCH (a:team {active: true})--(b:team) RETURN b

// Trees, and one edge in two places of a pattern
MATCH (a:person)-[:knows]->(b)-[:likes]->(c)-[:reports]->(d) RETURN a, d
MATCH (a)-[r:knows]->(b), (a)-[s:likes]->(c), (a)<-[t:reports]-(d) RETURN *
MATCH (a)-[:knows]->(b), (c)-[:likes]->(d), (b)-[r]->(c) WHERE a.active AND d.age > 0 RETURN r
MATCH (a:person)-[r:knows]->(b) MATCH (b)-[s:feeds]->(c) RETURN a, s
MATCH (a:city)-[r:knows]->(b)<-[s:knows]-(c) RETURN s, c
MATCH (a {name: $name})-[r:likes]-(b)-[s:likes]-(c) RETURN s, c

// Conditions
MATCH (v) WHERE v.age = 30 RETURN v
MATCH (v) WHERE v.age <> 30 RETURN v
MATCH (v) WHERE v.age < 30 AND v.score >= 0.25 RETURN v
MATCH (v) WHERE v.age <= 0 OR v.score > $score RETURN v
MATCH (v) WHERE v.age = 7.0 OR v.score = 7 RETURN v
MATCH (v) WHERE v.score < v.age RETURN v
MATCH (v) WHERE -1 < v.age AND v.score <> -0.5 RETURN v
MATCH (v) WHERE v.name > 'Ada' AND v.name <= 'ada' RETURN v
MATCH (v) WHERE v.name = "O'Neil" OR v.name = '李' OR v.name = '' RETURN v
MATCH (v) WHERE v.age IN [0, 31, 99] RETURN v
MATCH (v) WHERE v.name IN $names RETURN v
MATCH (v) WHERE NOT v.age IN [7, 64] RETURN v
MATCH (v) WHERE v.age IS NULL RETURN v
MATCH (v) WHERE v.name IS NOT NULL AND v.active IS NULL RETURN v
MATCH (v) WHERE v.name STARTS WITH 'Ad' RETURN v
MATCH (v) WHERE v.name ENDS WITH 'ë' OR v.name ENDS WITH 'da' RETURN v
MATCH (v) WHERE NOT v.name CONTAINS 'da' RETURN v
MATCH (v) WHERE NOT v.active RETURN v
MATCH (v) WHERE NOT (v.age > 7 AND v.active) RETURN v
MATCH (v) WHERE NOT (v.age > 7 OR v.score < 1) RETURN v
MATCH (v) WHERE v.active OR v.age > 7 AND NOT v.score > 1 RETURN v
MATCH (v) WHERE id(v) IN [1, 2, 3, 40] RETURN v
MATCH (a)-[r]->(b) WHERE id(a) = $id RETURN r, b
MATCH (a)-[r]->(b) WHERE id(r) > 100 AND r.weight >= 2 AND (b.age < 7 OR b.active) RETURN a, r

// Walks
MATCH (a {name: $name})-[:knows*1..3]->(b) RETURN b
MATCH (a {age: 30})-[r:knows|likes*2]->(b:city) RETURN r
MATCH (a:team)<-[r:knows*2..4]-(b {active: true}) RETURN a, r
MATCH (a {age: 64})-[r:likes*1..3]-(b:person) RETURN r, b
MATCH (a)-[r*1..2]->(b) WHERE id(a) = $id RETURN r
MATCH (a:person)-[r:knows|likes*1..3 {weight: 1}]->(b) RETURN r, b
MATCH (a:person)-[r:knows*0..2]->(b) WHERE b.age > 7 RETURN a, r
MATCH (a:city)-[:likes*0..0]->(b) WHERE b.active RETURN b
MATCH (a {active: true})-[r:reports*8..8]->(b) RETURN r, b
MATCH (a {age: 0})-[:reports*]->(b) RETURN b
MATCH (a:team)-[r:reports*]->(b:city) RETURN r
MATCH (a {name: $name})<-[r:reports*0..]-(b) RETURN r, b{.age}
MATCH (a)-[r:feeds*2..]->(b) RETURN a, r
MATCH (a:person)-[r:feeds*]->(b)-[s:knows]->(c)-[t:reports*1..2]->(d:team) RETURN r, s, t

// Optional parts
MATCH (a:person) OPTIONAL MATCH (a)-[r:knows]->(b) RETURN a, r, b
MATCH (a:team) OPTIONAL MATCH (a)<-[r]-(b:person) WHERE b.age > 7 AND r.note = 'new' RETURN *
MATCH (a:city) OPTIONAL MATCH (a)-[r:knows]->(b)-[s:likes]->(c:person) RETURN a, r, s
MATCH (a:city) OPTIONAL MATCH (a)-[r:knows]->(b), (b)-[s:reports]->(c), (b)<-[:likes]-(d) RETURN r, c
MATCH (a:person) OPTIONAL MATCH (a)-[r:knows]->(b) OPTIONAL MATCH (a)-[s:likes]-(c) RETURN r, s
MATCH (a:person) OPTIONAL MATCH (a)-[r:knows]->(b) OPTIONAL MATCH (b)-[s:feeds]->(c) RETURN r, c
MATCH (a)-[:feeds]->(b) WHERE a.active OPTIONAL MATCH (b)-[r:likes]->(c) RETURN a, r
MATCH (a:team) OPTIONAL MATCH (a)-[r:knows]->(b) WHERE a.active RETURN a, r
MATCH (a:team) OPTIONAL MATCH (a)-[r:reports*]->(b {active: true}) RETURN a, r, b{.name}

// Projections
MATCH (v:person) RETURN v{.name, .age}
MATCH (a)-[r:knows]->(b) RETURN a{.name}, r{.weight}, b{.score}
MATCH (a:city)-[r:likes]->(b) RETURN a, b{}

// Unions
MATCH (v:city) RETURN v UNION MATCH (a:person)-[r:likes]->(b) RETURN r, b
MATCH (v) WHERE v.active RETURN v{.age} UNION MATCH (v:team) RETURN v{.name}
MATCH (a:team)-[r:feeds*2..3]->(b) RETURN r UNION MATCH (v {age: $age}) RETURN v{.score}
