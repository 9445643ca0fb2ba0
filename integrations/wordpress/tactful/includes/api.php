<?php
/** This file calls the service. */

namespace Tactful;

defined( 'ABSPATH' ) || exit;

const TIMEOUT_S = 5;

/** A call failed. Its code is the HTTP status, or 0 if nothing answered. */
class Failure extends \Exception {
	/** Returns whether the fault lies with this one comment, so that trying again cannot help. */
	public function is_final(): bool {
		return in_array( $this->getCode(), array( 404, 409, 413, 422 ), true );
	}
}

function setting( string $name ): string {
	$defaults = array(
		'url'       => '',
		'key'       => '',
		'when_down' => 'hold',
		'approves'  => '',
		'warns'     => '',
	);
	return (string) ( get_option( 'tactful', array() )[ $name ] ?? $defaults[ $name ] );
}

/** Returns the answer's JSON. With a body, the call is a POST. */
function call( string $path, ?array $body = null ): array {
	if ( ! setting( 'url' ) ) {
		throw new Failure( 'Its address is not set.' );
	}
	$answer = wp_remote_request(
		untrailingslashit( setting( 'url' ) ) . $path,
		array(
			'method'      => null === $body ? 'GET' : 'POST',
			'body'        => null === $body ? null : wp_json_encode( $body ),
			'timeout'     => TIMEOUT_S,
			'redirection' => 0,
			'httpversion' => '1.1',
			'headers'     => array(
				'Authorization' => 'Bearer ' . setting( 'key' ),
				'Content-Type'  => 'application/json',
			),
		)
	);
	$status  = (int) wp_remote_retrieve_response_code( $answer );
	$content = 204 === $status ? array() : json_decode( wp_remote_retrieve_body( $answer ), true );
	if ( $status >= 200 && $status < 300 && is_array( $content ) ) {
		// Being able to read says nothing about a key that may not write.
		if ( null !== $body || 403 !== ( get_option( 'tactful_error' )['status'] ?? 0 ) ) {
			update_option( 'tactful_error', array() );
		}
		return $content;
	}
	$detail  = is_array( $content ) && 'Not Found' !== ( $content['detail'] ?? 'Not Found' ) ? $content['detail'] : null;
	$cause   = is_wp_error( $answer ) ? $answer->get_error_message() : "It answered $status: " . ( $detail ?? 'is the address right?' );
	$failure = new Failure( $cause, $detail ? $status : 0 );
	if ( ! $failure->is_final() ) {
		update_option( 'tactful_error', compact( 'cause', 'status' ) );
	}
	throw $failure;
}

/** Makes a call, and returns null if trying it again cannot help. Any other failure is thrown. */
function unless_final( callable $call ): mixed {
	try {
		return $call();
	} catch ( Failure $failure ) {
		if ( $failure->is_final() ) {
			return null;
		}
		throw $failure;
	}
}
