# What each figure and table shows, under the kind of interval that it has.
detection:
  fact_bag_of_words: How well a bag of words, with no reference, tells Fact's false statements from its true ones. An AUC of 0.5 is chance.
  sentry_table: The Fact sentry beside its untrained base model and a TF-IDF baseline, on each split.
  sentry_rates: False-positive and true-positive rates of the Fact sentry and its baselines, on familiar and on shifted wordings.
  sentry_domain_table: The detectors' rates in each domain of Fact.
  sentry_domains: The Fact sentry's false-positive and true-positive rates in each domain.
  own_table: A sentry that was trained on a table of texts and labels, on its test rows.
  own_shift_table: The same sentry on texts from other sources.
  own_seeds: How the rates of a sentry that was trained on one's own facts vary with the training seed.
placements:
  pipeline_headline: Honest agents' accuracy, the share of lost accuracy that is won back, and the cost of each defence.
  pipeline_table: Accuracy, recovery and cost of each defence, at each coverage of the reference.
  pipeline_cost_table: Attacks stopped, false blocks and the auditors' work for each defence.
  pipeline_topology_table: Accuracy and recovery of each defence on each topology.
  pipeline_by_topology: Honest agents' accuracy on each topology with no attack, with no defence and with the pipeline.
  pipeline_placement_table: Accuracy and recovery with the attackers placed at random, on hubs or on leaves.
  pipeline_placement: Honest agents' accuracy with the attackers placed at random, on hubs or on leaves.
  pipeline_corrupt: What becomes of the defence as more of its auditors are corrupt. The corrupt auditors are scripted.
  pipeline_variation_table: Variations of the pipeline.
  pipeline_isolation_table: Attackers and honest agents that were isolated on each topology, and the robustness that was left.
  own_ideas_table: The accuracy and cost of three ideas of one's own, beside SAC, debate and a majority vote.
  attackers_accuracy: Honest agents' accuracy for each defence against each scripted attacker who knows it, with the worst case.
  attackers_recovery: Recovery for each defence against each scripted attacker, on the questions that the reference covers.
  attackers_table: The worst recovery and the highest cost of each defence, over all the scripted attackers.
  attackers_outside_table: What an attacker gets by lying only where the reference has no evidence.
  attackers_frontier: Recovery against cost, for the pipeline and its baselines at several budgets.
  attackers_coverage: Honest agents' accuracy against the share of the questions that the reference covers.
  attackers_rate: Honest agents' accuracy against how often the attackers lie.
  attackers_sac_table: The pipeline under debate and under SAC.
  attackers_size_table: The pipeline in teams of 10 to 40 agents.
  bounds_cost_security: Attacks stopped against cost, for each defence and audit budget.
  bounds_cost_table: Cost, attacks stopped and accuracy at each audit budget.
  own_pipeline: The pipeline with sentries that were trained on one's own facts.
  own_pipeline_table: The pipeline with sentries that were trained on one's own facts.
questions:
  sac_bfti: The change in accuracy from the first answers to the last (BFTI), for each protocol on each graph.
  sac_table: Initial accuracy (IAA), final accuracy (FAA) and their difference (BFTI), for each protocol on each graph.
  sac_rounds: The accuracy of strong agents, weak agents and the honest majority after each round.
  sac_guarantee_table: How often the two conditions of SAC's guarantee held on each graph.
  sac_guarantees: How often the two conditions of SAC's guarantee held, against how well the agents scored the answers.
  sac_commonsense_table: The protocols on the commonsense sets.
  sac_verdict_table: Whether BFTI has the sign that the SAC paper reports.
  robustness_bfti: Each protocol's change in accuracy (BFTI) against the robustness of the graph.
  robustness_attackers: Each protocol's change in accuracy (BFTI) against the number of attackers.
  paper_fact_table: The SAC paper's grid, run on Fact.
  paper_math_table: The SAC paper's grid on MATH500, beside figures that are quoted from the paper.
  paper_commonsense_table: The SAC paper's grid on the commonsense sets, beside figures that are quoted from the paper.
  paper_rounds: Accuracy after each round, in the SAC paper's setting of seven agents on a complete graph.
  replay_table: The protocols on recorded answers.
  adversaries: Honest agents' accuracy under each kind of attacker, for each protocol.
  stronger_sac: The gain over plain SAC from giving its scorer a reference, a sentry or the pipeline.
  stronger_sac_table: SAC with a reference, a sentry or the pipeline.
  phase: Where SAC helps, by the scorer's AUC and the number of attackers. The agents are simulated.
  phase_check: The simulation of SAC beside runs of real models in the same settings.
  networks_table: SAC on directed, changing and lossy networks.
episodes:
  attacks_table: Attack success and utility under each defence. The agent is a script that obeys every injection.
  attacks_tradeoff: Attack success against utility for each defence. The agent is a script that obeys every injection.
rates:
  robustness_chance: The chance that a random graph is robust enough for F attackers, against its density.
other:
  tour_sac: One question under SAC, with every agent's answer after each round and the messages that were dropped.
  tour_cp_wbft: The same question under CP-WBFT, which trusts the confidence that a sender claims.
  sentry_scores: The Fact sentry's scores for true and false statements, with its certified threshold.
  pipeline_topologies: The topologies on which the pipeline is tested, with their robustness.
  pipeline_isolation: When an attacker at the hub of a star is isolated, and what is left of the graph with and without rerouting.
  attackers_spread: A lie that spreads over the graph round by round, with no defence and with the pipeline.
  robustness_witnesses: Graphs with the two sets of nodes that show why each is no more robust.
  robustness_merg_table: The edges and robustness of the minimal robust graph (MERG) of each size.
  robustness_edges: Robustness against the number of edges, for random graphs and for two constructions.
  bounds: The formulas for an attack's chance to pass each stage of the audit, beside a simulation and a measurement.
  bounds_dependence: How often a false statement escapes a panel, as measured and as if the sentries erred independently.
  bounds_cost: The cost of one audited message against the share that goes on to the committee.
  bounds_isolation: The formulas for isolating an agent, beside a simulation and a measurement.
  own_roc: The ROC curve of a sentry that was trained on a table of texts and labels.
  guard_routes: The routes that an example policy opens among a user and two agents.
  benchmarks/attacks_ablation_tradeoff: Attack success against utility with each part of the guard alone and together. The agent is scripted.
  benchmarks/learning_curve_tpr: Attacks caught against the number of labelled rows, for a sentry and for a bag of words.
  benchmarks/guard_apo_curve: A judge's accuracy after each round of automatic prompt optimisation.
