# CLUSTER/API_VERSION:KIND:NAMESPACE:NAME, with a comma before each further object.
# A conflict's error prints the whole id. Objects that other tools made are taken over by one update in place.
terraform import efa_manifest.team train/v1:Namespace::nlp,v1:ServiceAccount:nlp:trainer
